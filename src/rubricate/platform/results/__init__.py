"""Immutable results, each with one JSON form that every interface shares."""
