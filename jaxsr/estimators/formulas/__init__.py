"""The constants of a given formula, and their uncertainty."""
