"""Terminal output. Results go to stdout; log messages, progress and errors go to stderr."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console

from rubricate.platform.progress import Progress

# Markup, emoji codes and highlighting are disabled, so that students' text prints verbatim.
stdout_console = Console(markup=False, emoji=False, highlight=False)
stderr_console = Console(markup=False, emoji=False, highlight=False, stderr=True, soft_wrap=True)


def sanitize_text(text: str) -> str:
    """Replace each control character with a space, to prevent escape sequence injection."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", " ", text)


def print_line(text: str, style: str | None = None) -> None:
    """Print to stdout without wrapping, so that a path or a command in `text` can be copied."""
    stdout_console.print(sanitize_text(text), style=style, soft_wrap=True)


def print_paragraph(text: str, style: str | None = None) -> None:
    """Print to stdout, word-wrapped to the terminal width."""
    stdout_console.print(sanitize_text(text), style=style)


def print_info(text: str) -> None:
    """Print dimmed text to stderr."""
    stderr_console.print(sanitize_text(text), style="dim")


class ConsoleLogHandler(logging.Handler):
    """Prints the library's log messages, such as the detected columns, to stderr."""

    def emit(self, record: logging.LogRecord) -> None:
        print_info(record.getMessage())


@contextmanager
def display_progress() -> Iterator[Progress]:
    """Yield a callback that draws a bar per stage, or prints a line if stderr is not a terminal."""
    import rich.progress

    display = rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        rich.progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=stderr_console,
        disable=not stderr_console.is_terminal,
    )
    task_ids: dict[str, rich.progress.TaskID] = {}

    def update_progress(stage: str, completed: float, total: float) -> None:
        if stage not in task_ids:
            task_ids[stage] = display.add_task(stage, total=total)
            if not stderr_console.is_terminal:
                stderr_console.print(f"{stage}...")
        display.update(task_ids[stage], completed=round(completed, 6))

    with display:
        yield update_progress
