"""Persistent projects, and the labeling, review and exploration logic behind the pages."""

from rubricate.app.workspace.entries import Entry
from rubricate.app.workspace.project import Project
from rubricate.app.workspace.workspace import Workspace

__all__ = ["Entry", "Project", "Workspace"]
