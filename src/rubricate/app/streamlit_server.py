"""Starts Streamlit with settings that keep students' text on this machine."""

import gc
import json
import os
import sys
from importlib import import_module
from pathlib import Path

from rubricate.app.console import stderr_console
from rubricate.platform.errors import InputError

PASSWORD_VARIABLE = "RUBRICATE_PASSWORD"
MIN_PASSWORD_LENGTH = 12
LOOPBACK_ADDRESSES = ("127.0.0.1", "localhost", "::1")


def build_streamlit_flags(address: str, port: int, student: bool) -> list[str]:
    """Return the options for `streamlit run`. `student` lowers the upload limit to 1 MB."""
    settings = {
        "server.address": address,
        "server.port": port,
        "server.showEmailPrompt": "false",
        "server.fileWatcherType": "none",
        "server.enableStaticServing": "false",
        "server.maxUploadSize": 1 if student else 200,
        "browser.gatherUsageStats": "false",
        "client.showErrorDetails": "none",
        "client.showErrorLinks": "false",
        "client.toolbarMode": "viewer",
        "runner.magicEnabled": "false",
        # With torch loaded, a garbage collection after each rerun costs more than the rerun.
        "runner.postScriptGC": "false",
        "theme.light.primaryColor": "#1a66c4",
        "theme.dark.primaryColor": "#3d8be8",
    }
    # Prevents DNS rebinding, by which any web page could reach a loopback server.
    allowed_hosts = LOOPBACK_ADDRESSES if address in LOOPBACK_ADDRESSES else ()
    return [
        *(f"--{name}={value}" for name, value in settings.items()),
        *(f"--server.allowedHosts={host}" for host in allowed_hosts),
    ]


def run_app_server(
    directory: Path,
    address: str,
    port: int,
    *,
    student: bool,
    project_name: str | None,
    encoder: str | None,
    device: str,
) -> None:
    """Serve the app until interrupted.

    Args:
        directory: A workspace, which is created if missing, or a model directory.
        student: Whether to serve only the student page.
        project_name: The project that students see; by default the newest trained one.
        encoder: The encoder that new projects train on.
        device: Where every session's graders train and run.

    Raises:
        InputError: If staff pages on a non-loopback `address` have no valid password, `device`
            is unusable, or `student` is set and no trained project matches.
    """
    password = os.environ.get(PASSWORD_VARIABLE, "")
    if address not in LOOPBACK_ADDRESSES and not student and len(password) < MIN_PASSWORD_LENGTH:
        raise InputError(
            f"With --address {address}, other machines could read every answer. "
            f"Set {PASSWORD_VARIABLE} to a password of at least {MIN_PASSWORD_LENGTH} characters, "
            "or omit --address."
        )

    from streamlit import net_util
    from streamlit.web import cli

    from rubricate.app.session import open_workspace

    workspace = open_workspace(str(directory), encoder, device)
    student_project_id = workspace.get_trained_project(project_name).id if student else None
    # Import heavy libraries now, so that no page waits and no two sessions import concurrently.
    stderr_console.print("Starting...")
    import_module("rubricate.explain.explainer")
    gc.freeze()
    # A rerun releases the GIL for each query. During a refit, the default of 5 ms to get it back
    # would add seconds to each mark.
    sys.setswitchinterval(0.0005)
    # Streamlit would query an external service for the public IP, and has no setting to stop it.
    net_util.get_external_ip = lambda: None  # type: ignore[assignment]
    script_arguments = json.dumps(
        {
            "directory": str(directory),
            "encoder": encoder,
            "device": device,
            "student_project_id": student_project_id,
        }
    )
    script_path = Path(__file__).with_name(
        "streamlit_authenticated_app.py" if password and not student else "streamlit_app.py"
    )
    cli.main(
        [
            "run",
            str(script_path),
            *build_streamlit_flags(address, port, student),
            "--",
            script_arguments,
        ]
    )
