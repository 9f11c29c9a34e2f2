"""Grouping files by student, from the names in a platform's download of submissions."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

# From Canvas's lib/content_zipper.rb: <name>[_LATE]_<user id>, then _<attachment id>_<file name>,
# _text.html or _link.html. Anonymous grading omits the name, and has anon_<code> as the id.
_CANVAS_NAME = re.compile(
    r"(?:(?P<name>[^A-Z\s]*?)_)??(?:LATE_)?(?P<id>(?<=_)[1-9]\d*|anon_[A-Za-z0-9]{5})_"
    r"(?:(?P<attachment_id>[1-9]\d*)_.+|(?:text|link)\.html)"
)
# From Moodle's mod/assign/classes/downloader.php: a directory's name, or a file name's prefix.
_MOODLE_NAME = re.compile(r"(?P<name>.*?)_(?P<id>\d+)_assignsubmission_.+")


class Submission(NamedTuple):
    """The files that make up one answer."""

    id: str
    paths: list[Path]
    """Relative to the directory being read."""
    name: str = ""
    assignment: str = ""
    """The subdirectory that holds the download."""


class Download(NamedTuple):
    id_description: str
    submissions: list[Submission]


def match_download(paths: list[Path], document_paths: list[Path]) -> Download | None:
    """Group the relative `paths` that follow a platform's naming, if most documents do."""
    for id_description, pattern in (
        ("Moodle participant numbers", _MOODLE_NAME),
        ("Canvas user ids", _CANVAS_NAME),
    ):
        submissions: dict[tuple[str, str], Submission] = {}
        matches: dict[Path, re.Match[str]] = {}
        for path in paths:
            for depth, part in enumerate(path.parts):
                if match := pattern.fullmatch(part):
                    assignment = "/".join(path.parts[:depth])
                    submission = Submission(match["id"], [], match["name"] or "", assignment)
                    submissions.setdefault((assignment, match["id"]), submission).paths.append(path)
                    matches[path] = match
                    break
        unmatched_count = sum(path not in matches for path in document_paths)
        if len(matches) > unmatched_count and (
            pattern is _MOODLE_NAME or _has_consistent_canvas_ids(list(matches.values()))
        ):
            return Download(id_description, list(submissions.values()))
    return None


def name_by_path(paths: list[Path]) -> list[Submission]:
    """Make each file an answer. Its id is its path, without the suffix unless that is ambiguous."""
    stem_counts = Counter(path.with_suffix("") for path in paths)
    return [
        Submission((path if stem_counts[stem] > 1 else stem).as_posix(), [path])
        for path, stem in ((path, path.with_suffix("")) for path in paths)
    ]


def _has_consistent_canvas_ids(matches: list[re.Match[str]]) -> bool:
    """Reject names that only resemble Canvas's, such as `essay_2026_11_ann.txt`."""
    students = {(match["id"], match["name"]) for match in matches}
    names = {name for _, name in students}
    attachment_ids = [match["attachment_id"] for match in matches if match["attachment_id"]]
    return (
        len(students) == len(dict(students))
        and len(attachment_ids) == len(set(attachment_ids))
        and (len(names) > 1 or names == {None} or len(attachment_ids) <= 1)
    )
