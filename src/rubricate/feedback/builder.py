"""Accumulating the sentences and the doubts of one draft."""

from rubricate.feedback.diagnosis import DiagnosedAnswer
from rubricate.feedback.phrasing import add_quotation_marks
from rubricate.feedback.templates import FeedbackTemplates


class DraftBuilder:
    """Renders templates for one diagnosed answer.

    Attributes:
        strength: The text that is quoted as a strength.
        next_step: The id of the criterion or misconception that the next step addresses.
    """

    def __init__(self, answer: DiagnosedAnswer, templates: FeedbackTemplates) -> None:
        self.answer, self.context, self.diagnosis = answer, answer.context, answer.diagnosis
        self.templates = templates
        self.sentences: list[str] = []
        self.review_reasons: list[str] = []
        self.strength = self.next_step = ""

    def add_sentence(self, key: str, **fields: str) -> None:
        """Render the template `key` with `fields`, and append it."""
        self.sentences.append(self.templates.render_template(key, self.context.text, **fields))

    def add_quotation(self, key: str, text: str, **fields: str) -> None:
        """Append the template `key`, with the student's `text` as its `quote` field."""
        self.add_sentence(key, quote=add_quotation_marks(text), **fields)

    def join_sentences(self, separator: str = " ") -> str:
        return separator.join(filter(None, self.sentences))
