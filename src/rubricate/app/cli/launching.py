"""The `demo` and `app` commands."""

import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from rubricate.app import console
from rubricate.app.cli import options


def run_demo(
    workspace_directory: Annotated[
        Path, typer.Option("--out", help="The workspace to keep it in.")
    ] = Path("rubricate-demo"),
    encoder: options.EncoderOption = None,
    device: options.DeviceOption = "auto",
) -> None:
    """Train on the bundled example, then grade, explain and draft feedback for new answers."""
    from rubricate.app.terminal import print_explanation, print_training_summary
    from rubricate.app.workspace import Workspace
    from rubricate.platform.example_data import EXAM_DIRECTORY, EXAMPLE_DIRECTORY

    project = Workspace(workspace_directory, encoder, device=device).get_or_create_example()
    example_directory = workspace_directory / "example"
    exam_directory = example_directory / "exam"
    for source, target in (EXAMPLE_DIRECTORY, example_directory), (EXAM_DIRECTORY, exam_directory):
        if not target.exists():
            shutil.copytree(source, target)
    console.print_paragraph(f"The question: {project.rubric.question}\n")
    with console.display_progress() as progress:
        project.train_grader(progress)
    grader = project.grader
    print_training_summary(grader.summary)
    console.print_paragraph(
        "The example is synthetic and model-labelled: these figures prove nothing.\n"
    )
    unlabeled_answers = [answer for answer in project.answers if not answer.marks]
    explanations, drafts = grader.explain(unlabeled_answers), grader.feedback(unlabeled_answers)
    for explanation, draft in zip(explanations, drafts, strict=True):
        print_explanation(explanation, draft.message)
    command = "rubricate" if shutil.which("rubricate") else f"{sys.executable} -m rubricate"
    quoted_directory = (
        f'"{workspace_directory}"'
        if sys.platform == "win32"
        else shlex.quote(str(workspace_directory))
    )
    console.print_line(
        f"\nIts answers and rubric are in {example_directory}, as patterns for your own."
        f"\nAn exam with points is in {exam_directory}."
    )
    console.print_line(f"Open it in the app:\n  {command} app {quoted_directory}")


def launch_app(
    directory: Annotated[
        Path,
        typer.Argument(metavar="folder", help="A workspace, which is made if missing, or a model."),
    ] = Path("rubricate-workspace"),
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 8501,
    student: Annotated[
        bool, typer.Option("--student", help="Serve only the page for students.")
    ] = False,
    project_name: Annotated[
        str | None,
        typer.Option("--project", help="The project that students see.", show_default="the newest"),
    ] = None,
    address: Annotated[
        str, typer.Option(help="Beyond this machine, staff pages need RUBRICATE_PASSWORD.")
    ] = "127.0.0.1",
    encoder: options.EncoderOption = None,
    device: options.DeviceOption = "auto",
) -> None:
    """Open the app in a browser."""
    from rubricate.app.streamlit_server import run_app_server

    run_app_server(
        directory,
        address,
        port,
        student=student,
        project_name=project_name,
        encoder=encoder,
        device=device,
    )
