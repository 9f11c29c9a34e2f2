"""From answers to checked judgments: screening, masking, the requests, and their replies."""

from collections.abc import Sequence
from typing import NamedTuple

from rubricate.models.llm.chat import ChatError, ChatRequest
from rubricate.models.llm.examples import MarkedExample, select_nearest_examples
from rubricate.models.llm.injection import addresses_grader
from rubricate.models.llm.judgments import Failure, Judgment, parse_judgment
from rubricate.models.llm.masking import TextMasker
from rubricate.models.llm.prompts import build_request
from rubricate.models.llm.session import LlmSession
from rubricate.platform.progress import Progress
from rubricate.platform.rubric import Rubric

MAX_ANSWER_CHARACTERS = 20_000

type JudgmentResult = Judgment | Failure


class JudgmentTask(NamedTuple):
    text: str
    rubric: Rubric
    """With its key points as criteria, if it has no others."""
    examples: Sequence[MarkedExample]
    """The marked answers from which the prompt may draw."""


def judge_answers(
    session: LlmSession | None,
    tasks: Sequence[JudgmentTask],
    mask_text: TextMasker,
    progress: Progress | None,
    requires_reply: bool = False,
) -> list[JudgmentResult]:
    """Return each task's judgment, or the reason that it has none.

    Raises:
        ChatError: If `requires_reply` is true and every request fails.
    """
    if session is None:
        return [Failure.NOT_CONFIRMED] * len(tasks)
    results: dict[int, JudgmentResult] = {}
    requests: dict[int, ChatRequest] = {}
    for index, (text, rubric, examples) in enumerate(tasks):
        if failure := screen_text(text):
            results[index] = failure
        else:
            masked = mask_text(text)
            requests[index] = build_request(
                rubric, masked, select_nearest_examples(masked, examples)
            )
    replies = session.fetch_replies(list(requests.values()), progress)
    errors = [reply for reply in replies if isinstance(reply, ChatError)]
    if requires_reply and errors and len(errors) == len(replies):
        raise errors[0]
    session.report_errors(replies)
    for index, reply in zip(requests, replies, strict=True):
        text, rubric, _ = tasks[index]
        is_error = isinstance(reply, ChatError)
        results[index] = Failure.NO_REPLY if is_error else parse_judgment(str(reply), rubric, text)
    return [results[index] for index in range(len(tasks))]


def screen_text(text: str) -> Failure | None:
    """Return the reason that `text` must not be sent, as an answer or as an example, if any."""
    if len(text) > MAX_ANSWER_CHARACTERS:
        return Failure.TOO_LONG
    return Failure.INJECTION if addresses_grader(text) else None
