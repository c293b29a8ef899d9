"""The set-ups of Icke and Bongard (2013)."""
