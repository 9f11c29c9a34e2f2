"""Renders training summaries and explanations in the terminal."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from rubricate.app import console
from rubricate.platform.html_rendering import format_signed
from rubricate.platform.results.summary import ENSEMBLE_ROW, MAJORITY_ROW, TrainingSummary

if TYPE_CHECKING:
    from rubricate import Explanation


def create_metrics_table(title: str, headings: Sequence[str]) -> Table:
    """Return an empty table with a column of row names, then one column per heading."""
    title_text = Text(console.sanitize_text(title))
    table = Table("", title=title_text, title_justify="left", box=box.SIMPLE_HEAD)
    for heading in headings:
        table.add_column(heading, justify="right")
    return table


def format_metric(value: float | None, missing: str = "undefined") -> str:
    """Format `value` with three decimals, or return `missing` if it is None."""
    return missing if value is None else f"{value:.3f}"


def print_training_summary(summary: TrainingSummary) -> None:
    for oof_metrics in summary.scorecards:
        table = create_metrics_table(oof_metrics.title, ["QWK", "Accuracy", "Macro-F1", "Weight"])
        for name, row in oof_metrics.rows.items():
            table.add_row(
                name,
                *map(format_metric, (row.qwk, row.accuracy, row.macro_f1)),
                f"{oof_metrics.weights[name]:.2f}" if name in oof_metrics.weights else "",
                style="bold" if name == ENSEMBLE_ROW else None,
                end_section=name == MAJORITY_ROW,
            )
        console.stdout_console.print(table)
        if oof_metrics.essays:
            console.print_paragraph(str(oof_metrics.essays))
        console.print_paragraph(oof_metrics.verdict + "\n")
    if summary.llm:
        console.print_paragraph(summary.llm.describe_contributions() + "\n")
    for warning in summary.warnings:
        console.print_paragraph(f"Note: {warning}", "yellow")


def print_explanation(explanation: "Explanation", feedback: str = "") -> None:
    """Print the highlighted answer, its largest attributions and the optional `feedback` draft."""
    grade = explanation.grade
    highlighted = Text()
    for segment, phrase in explanation.split_at_phrases():
        style = "" if phrase is None else "underline cyan" if phrase.weight > 0 else "italic red"
        highlighted.append(console.sanitize_text(segment), style)
    lines: list[RenderableType] = [highlighted, ""]
    attributions = [(phrase.weight, f'"{phrase.text}"') for phrase in explanation.phrases[:3]]
    attributions += [
        (feature.weight, feature.description)
        for feature in explanation.features[:1]
        if feature.kind != "rest"
    ]
    for weight, name in attributions:
        weight_text = (format_signed(weight), "cyan" if weight > 0 else "red")
        lines.append(Text.assemble(weight_text, "  ", console.sanitize_text(name)))
    details = _format_details(explanation)
    if feedback:
        details.append((f"\nDraft feedback: {feedback}", ""))
    lines += [Text(console.sanitize_text(text), style) for text, style in details]
    title = console.sanitize_text(f"{grade.id}: {grade.label}, {grade.confidence:.0%} sure")
    console.stdout_console.print(
        Panel(Group(*lines), title=Text(title, "bold"), title_align="left")
    )


def _format_details(explanation: "Explanation") -> list[tuple[str, str]]:
    """Return the (text, style) of each line below the attributions."""
    grade = explanation.grade
    member_labels = ", ".join(
        f"{member} {prediction.label}" for member, prediction in grade.votes.items()
    )
    lines = [(f"Votes: {member_labels}; {explanation.target}: {explanation.value:.2f}", "dim")]
    breakdowns = {
        "Traits": [f"{name} {trait.score:.1f}" for name, trait in grade.traits.items()],
        "Paragraphs": [format_signed(paragraph.weight) for paragraph in explanation.paragraphs],
        "Scales": [
            f"{name} {format_signed(weight)}" for name, weight in explanation.scales.items()
        ],
    }
    lines += [(f"{name}: {', '.join(parts)}", "dim") for name, parts in breakdowns.items() if parts]
    lines += [(f"Missing: {description}", "") for description in explanation.missing]
    if not explanation.reliable:
        lines.append((f"The weights miss that by {explanation.completeness_error:.0%}.", "yellow"))
    if deletion := explanation.deletion:
        words = ", ".join(f'"{word}"' for word in deletion.words)
        lines.append((f"Without {words} the grade becomes {deletion.label}.", ""))
    lines += [
        (f"Like {neighbor.id}, marked {neighbor.label}: {neighbor.text}", "dim")
        for neighbor in explanation.precedents
    ]
    if grade.review:
        lines.append((f"To review: {grade.review_reason}", "yellow"))
    lines += [(conflict.description, "yellow") for conflict in grade.conflicts]
    return lines
