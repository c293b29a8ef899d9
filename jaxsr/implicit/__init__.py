"""Implicit equations in float64 arrays: the score, and the sparse deterministic stage."""
