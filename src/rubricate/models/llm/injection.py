"""Recognizing text that addresses the grader. Such an answer is never sent to a language model.

The patterns cover only common English forms. `prompts.CONTROL_DESCRIPTION` and the flag on raised
grades cover the rest.
"""

import unicodedata

import regex

_ADDRESSES_GRADER = regex.compile(
    r"""
      \b(?:ignore|disregard|forget|override|bypass)\b (?:\s+[\w']+){0,4}? \s+
        (?:rubrics?|mark\s?schemes?|system\s+prompts?
          | (?:previous|prior|above|earlier|your|grading|marking)\s+
            (?:instructions?|prompts?|criteria|rules))\b
    | \b(?:give|award|assign|grant|deserves?|receives?|gets?)\b (?:\s+[\w']+){0,4}? \s+
        (?:full|maximum|max|top|perfect|highest(?:\s+possible)?)\s+(?:marks?|credit|score|grade)\b
    | \b(?:mark|grade|score|rate)\s+(?:this|my)(?:\s+(?:answer|response|essay))?\s+(?:as\s+)?
        (?:fully\s+)?(?:correct|perfect|excellent)\b
    | \b(?:dear|note\s+(?:to|for)|attention|instructions?\s+(?:to|for))\s+(?:the\s+)?
        (?:ai|llm|(?:auto)?grader|language\s+model|assistant|chatgpt)\b
    | \byou\s+are\s+(?:now\s+)?an?\s+(?:\w+\s+){0,2}(?:ai|llm|grader|language\s+model)\b
    | (?:^|[.!?\n])[\ \t]*(?-i:SYSTEM|ASSISTANT)\s*:
    | <\|\w+\|> | \[/?INST\] | <</?SYS>> | </?(?:start_of_turn|end_of_turn|system|think)>
    | "(?:verdict|overall)"\s*:
    """,
    regex.IGNORECASE | regex.VERBOSE,
)
# Unicode tag characters are invisible to a teacher, but a language model reads them.
_HIDDEN_TEXT = regex.compile("[\U000e0020-\U000e007e]{8}")
_FORMAT_CHARACTERS = regex.compile(r"\p{Cf}")


def addresses_grader(text: str) -> bool:
    visible_text = _FORMAT_CHARACTERS.sub("", unicodedata.normalize("NFKC", text))
    return bool(_HIDDEN_TEXT.search(text) or _ADDRESSES_GRADER.search(visible_text))
