"""Recognizing a student's statement that they do not know."""

import re

DONT_KNOW_PATTERN = re.compile(
    r"\b(idk|dunno|no (idea|clue)|not sure|i forgot"
    r"|(do ?n['’o\"]?t|dont) (know|get|understand|remember))\b",
    re.I,
)
