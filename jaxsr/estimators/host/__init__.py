"""The loop on the host that steps the compiled search and polishes what it finds."""
