"""Splitting and normalizing text: words, clauses, paragraphs and stems."""
