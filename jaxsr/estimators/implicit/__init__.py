"""Implicit equations: `ImplicitRegressor`, and the host's part of its default method."""
