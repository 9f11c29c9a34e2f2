"""Reading an upload: the reader's summary, and selection of a subset of the items."""

import logging
import threading
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from rubricate.platform.answers import Answer
from rubricate.platform.errors import InputError
from rubricate.platform.rubric import parse_label_number


class _ThreadLogHandler(logging.Handler):
    """Collects the messages of the thread that created it. Each browser session has a thread."""

    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self.messages: list[str] = []
        self._thread_id = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread_id:
            self.messages.append(record.getMessage())


@contextmanager
def capture_log_messages() -> Iterator[list[str]]:
    """Yield a list that receives the library's log messages from the current thread."""
    logger, handler = logging.getLogger("rubricate"), _ThreadLogHandler()
    # The level is not restored, because another session may still be capturing.
    logger.setLevel(min(logging.INFO, logger.getEffectiveLevel()))
    logger.addHandler(handler)
    try:
        yield handler.messages
    finally:
        logger.removeHandler(handler)


def select_items(
    answers: Sequence[Answer], items: Collection[str], *, has_marks: bool = True
) -> list[Answer]:
    """Keep the answers to `items`, and add an export's other marks to `other_points`.

    A gradebook import replaces a quiz's whole grade, so those marks would otherwise be lost.

    Args:
        has_marks: Whether the marks were read.

    Raises:
        InputError: An excluded answer has points that were not read, or are not one number.
    """
    excluded_by_id: dict[str, list[Answer]] = defaultdict(list)
    for answer in answers:
        is_from_quiz = answer.max_points is not None or answer.other_points is not None
        if is_from_quiz and answer.item not in items:
            excluded_by_id[answer.id].append(answer)
    if excluded_by_id and not has_marks:
        raise InputError(
            "The marks of the excluded items count toward the quiz's total, so they cannot be "
            "ignored. Read the file's marks, or select one question as the answer column."
        )
    return [
        _add_other_points(answer, excluded_by_id.get(answer.id, []))
        for answer in answers
        if answer.item in items
    ]


def _add_other_points(answer: Answer, excluded_answers: Sequence[Answer]) -> Answer:
    # A maximum without points means that the points are unknown, and so is any sum of them.
    if not excluded_answers or (answer.other_points is None and answer.other_max_points):
        return answer
    maxima = [excluded.max_points for excluded in excluded_answers]
    if answer.other_points is not None:
        maxima.append(answer.other_max_points)
    return replace(
        answer,
        other_points=(answer.other_points or 0.0) + sum(map(_parse_points, excluded_answers)),
        other_max_points=None if None in maxima else sum(filter(None, maxima), 0.0),
    )


def _parse_points(answer: Answer) -> float:
    """Return the answer's mark as points, or 0 if it is unmarked."""
    numbers = {parse_label_number(label) for label in answer.marks.values()}
    if len(numbers) > 1 or None in numbers:
        raise InputError(
            f"{answer.location}: the mark of the excluded item {answer.item!r} is not one number, "
            "so it cannot be added to the quiz's total. Select that item too."
        )
    return float(sum(filter(None, numbers)))
