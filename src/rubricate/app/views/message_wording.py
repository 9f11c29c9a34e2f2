"""Rewords the library's messages for the app, whose users have controls and no command line."""

import re

_FLAG_PATTERN = re.compile(r"(?<![\w-])--[a-z]{2}[a-z-]*")
_COMMAND_LINE_PATTERN = re.compile(rf"{_FLAG_PATTERN.pattern}|`rubricate ")
# A sentence, or the clause after a semicolon. Quoted text is never split.
_SENTENCE_BOUNDARY = re.compile(r"(?<=[.?!;])[ ]+(?=[A-Z-])|(?<=\n)")
_QUOTATION_PATTERN = re.compile(r"“[^”]*”|(?<!\w)'[^'\n]*'(?!\w)")

_REPLACEMENTS = {
    r",? or give --id \S+ to number the rows": ", or choose “Number the rows” there",
    r"; --id \S+ numbers the rows": "",
    r"give --score \S+ to read no marks": "tick “Ignore the file's marks”",
    r"Give --zeros marks .*? not yet marked\.": "Choose below what a 0 means.",
    r"with --levels or in a rubric file": "on the Rubric page",
    r"Name the column of marks with --score, once for each rater\. To start.*?each item\.": (
        "Mark some, or give each question a reference answer or criteria."
    ),
    r"Try --preset essay": "Turn on “Grade as essays”, and train again",
    r"Check those answers and set review to false, or.*?--include-flagged": (
        "Mark those answers, or tick “Include grades still flagged for review”"
    ),
    r"Give each level its points(?:, as in --points \S+(?:, or give \S+)?| with --points)\.": (
        "Correct the levels' points, or tick “Scale the points”."
    ),
    r"[Gg]ive --rescale or --points": "tick “Scale the points”, or change them on the Rubric page",
    r"Give --rescale to convert.*": "Tick “Scale the points”, or change them on the Rubric page.",
    r"Check --points": "Check the points on the Rubric page",
    r", or convert it with `rubricate [^`]*`": "",
    r"--llm-url requires --llm\.": "The language model has an address and no name.",
    r"Grade again with --id, or enter.*?id_is_row_number": (
        "Start a new project, and choose its “Id column”"
    ),
    r"[Gg]ive --name one of": "Set “Assignment” to one of",
    r"as --roster": "above",
    r"Remove --each-item": "Untick “A column for each item”",
    r"change max_points": "change the question's “Maximum points”",
}
_CONTROL_NAMES = {
    "--text": "“Answer column”",
    "--id": "“Id column”",
    "--item": "“Item column”",
    "--score": "“Mark columns”",
    "--encoding": "the encoding control",
    "--id-column": "“The ids are its”",
}


def reword_for_app(message: str) -> str:
    """Replace each command-line flag by the app's control, or drop the advice that needs it."""
    if not _COMMAND_LINE_PATTERN.search(_QUOTATION_PATTERN.sub("", message)):
        return message
    for pattern, replacement in _REPLACEMENTS.items():
        message = re.sub(pattern, replacement, message)
    message = _FLAG_PATTERN.sub(lambda match: _CONTROL_NAMES.get(match[0], match[0]), message)
    first, *others = _SENTENCE_BOUNDARY.split(message)
    # The first sentence states the problem, so it is kept, with its flags as plain words.
    first = _FLAG_PATTERN.sub(lambda match: match[0].strip("-").replace("-", " "), first)
    kept = [sentence for sentence in others if not _COMMAND_LINE_PATTERN.search(sentence)]
    return " ".join([first, *kept]).replace("\n ", "\n")
