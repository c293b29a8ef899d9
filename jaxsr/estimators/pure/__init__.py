"""The search for use inside JAX programs."""
