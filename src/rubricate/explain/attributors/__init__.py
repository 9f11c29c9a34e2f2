"""One attributor for each kind of ensemble member."""
