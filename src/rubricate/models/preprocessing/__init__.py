"""Spelling correction and filler removal, applied to answers before the members score them."""
