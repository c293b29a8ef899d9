"""Sweeps: a file that lists runs, the workers that do them, and the folder that keeps them."""
