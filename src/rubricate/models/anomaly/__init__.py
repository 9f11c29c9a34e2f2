"""Detection of text that is unlike any training answer."""
