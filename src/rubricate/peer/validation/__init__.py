"""Checks that reject mistyped ids, ranks and scores in a file of reviews."""
