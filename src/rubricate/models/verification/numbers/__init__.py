"""Checks of the calculations and quantities that an answer states."""
