"""The notice that precedes the first request: where the text goes, and how much of it."""

from collections.abc import Sequence

from rubricate.models.llm.cache import get_cache_directory
from rubricate.models.llm.endpoint import Endpoint
from rubricate.platform.answers import Answer
from rubricate.platform.errors import InputError, format_count


def parse_llm_source(llm: str | None, llm_url: str | None) -> Endpoint | None:
    """Return the endpoint, or None for a local model. Raises `InputError` for an invalid pair."""
    if llm_url and not (llm and llm.strip()):
        raise InputError("--llm-url requires --llm. Give the model's name with its address.")
    return Endpoint.parse(llm_url) if llm_url else None


def describe_llm_use(answers: Sequence[Answer], llm: str, llm_url: str | None = None) -> str:
    """Describe what training on `answers`, and then grading them, sends to the language model."""
    endpoint = parse_llm_source(llm, llm_url)
    non_blank = [answer for answer in answers if not answer.is_blank]
    labeled_count = sum(bool(answer.marks) for answer in non_blank)
    distinct_count = len({(answer.item, answer.text) for answer in non_blank})
    return (
        f"Training makes up to {format_count(labeled_count, 'request')}, one for each marked "
        f"answer. Grading these answers makes up to {distinct_count:,} more. Both recur when the "
        f"marks or the rubric change. {describe_destination(llm, endpoint)}"
    )


def describe_destination(model_name: str, endpoint: Endpoint | None) -> str:
    cache = f"Replies, which quote the answers, are cached in {get_cache_directory()}."
    if endpoint is None:
        return f"{model_name} runs in this process, so no text leaves this machine. {cache}"
    if endpoint.is_loopback:
        location = "a server on this machine"
    elif endpoint.base_url.startswith("https:"):
        location = "another machine"
    else:
        location = "another machine, without encryption"
    return (
        f"Students' text goes to {model_name} at {endpoint.public_url} ({location}). A request "
        "holds one answer, the question, the rubric and a few marked answers. No ids are sent, and "
        f"known names, email addresses and phone numbers in the text are masked. {cache}"
    )
