"""The HTTP API that `rubricate serve` runs."""
