"""Writing feedback as printable pages, as a table, or as a class summary."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from rubricate.platform.class_summary import summarize_class
from rubricate.platform.html_rendering import write_html
from rubricate.platform.io.overwrite import allow_overwrite
from rubricate.platform.io.writers import TABLE_SUFFIXES, check_output, write_results
from rubricate.platform.results.feedback import Feedback
from rubricate.platform.rubric import Rubric

FEEDBACK_SUFFIXES = (*TABLE_SUFFIXES, ".html")


def write_feedback(
    drafts: Sequence[Feedback],
    path: str | Path,
    rubrics: Mapping[str, Rubric] | None = None,
    *,
    force: bool = False,
) -> None:
    """Write one printable page per student (.html), or one table row per answer.

    `rubrics`, keyed by item, supplies the questions that the pages show. Unless `force` is true, an
    existing file is replaced only if it is an unedited output.
    """
    path = Path(path)
    with allow_overwrite(force):
        check_output(path, FEEDBACK_SUFFIXES)
        if path.suffix.lower() == ".html":
            _write_student_pages(drafts, path, rubrics or {})
        else:
            write_results(drafts, path)


def write_class_summary(
    drafts: Iterable[Feedback],
    path: str | Path,
    rubrics: Mapping[str, Rubric],
    *,
    force: bool = False,
) -> None:
    """Write each item's commonest gaps and errors and, in HTML, its label distribution.

    `rubrics` must contain every item in `drafts`. `force` is as in `write_feedback`.
    """
    path = Path(path)
    with allow_overwrite(force):
        check_output(path, FEEDBACK_SUFFIXES)
        summaries = summarize_class(drafts, rubrics)
        if path.suffix.lower() == ".html":
            write_html(path, "feedback_summary.html", summaries=summaries, rubrics=rubrics)
        else:
            write_results((gap for summary in summaries for gap in summary.gaps), path)


def format_student_copy(question: str, attempts: Sequence[Feedback]) -> str:
    """Return the question and every attempt, oldest first, with its feedback and its notice."""
    sections = [f"Question:\n{question}"] if question else []
    for number, draft in enumerate(attempts, 1):
        sections += [f"My answer, try {number}:\n{draft.text}", f"Feedback:\n{draft.message}"]
        sections += [f"{trait.name} ({trait.score}): {trait.comment}" for trait in draft.traits]
        sections += filter(None, [draft.notice])
    return "\n\n".join(sections) + "\n"


def _write_student_pages(
    drafts: Sequence[Feedback], path: Path, rubrics: Mapping[str, Rubric]
) -> None:
    # Stores indices, because `drafts` may load its elements lazily.
    indices_by_student: dict[str, dict[str, int]] = defaultdict(dict)
    flagged_count = 0
    for index, draft in enumerate(drafts):
        indices_by_student[draft.id][draft.item] = index
        flagged_count += draft.review
    pages: Iterable[list[Feedback]]
    if sum(map(len, indices_by_student.values())) == len(drafts):
        pages = (
            [drafts[index] for index in indices_by_item.values()]
            for indices_by_item in indices_by_student.values()
        )
    else:
        # A duplicate (id, item) may be two students, who must not share a page.
        pages = ([draft] for draft in drafts)
    questions = {item: rubric.question for item, rubric in rubrics.items()}
    write_html(path, "feedback_pages.html", pages=pages, questions=questions, flagged=flagged_count)
