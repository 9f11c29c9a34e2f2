"""User-facing errors. Each message states the problem and the fix."""

from collections.abc import Iterable, Sequence


class RubricateError(Exception):
    """The base class of every error that is shown without a traceback."""


class InputError(RubricateError):
    """A table, an answer or a setting is invalid."""


class AmbiguityError(InputError):
    """An input has several readings, which differ in who gets which mark.

    Attributes:
        option: The keyword of `read_answers` that resolves it. Its flag has the same name.
        choices: That keyword's candidate values.
    """

    def __init__(self, message: str, option: str = "", choices: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.option, self.choices = option, tuple(choices)


class RubricError(RubricateError):
    """A rubric is malformed, or a label is not on its scale."""


class ModelError(RubricateError):
    """A model directory or an encoder cannot be loaded."""


class OutputError(RubricateError):
    """A result cannot be written to the requested path."""


def format_list(values: Iterable[object], max_count: int = 12) -> str:
    """Join up to `max_count` values for a message, and count the remainder."""
    names = [str(value)[:60] for value in values]
    suffix = f" and {len(names) - max_count} more" if len(names) > max_count else ""
    return ", ".join(names[:max_count]) + suffix


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
