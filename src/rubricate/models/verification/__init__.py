"""Checks of what an answer claims, which can cap its level or flag it for review."""
