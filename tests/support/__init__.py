"""Helpers shared by the tests and by the generator of the stored fixtures."""
