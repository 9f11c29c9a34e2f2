"""The YAML files that users edit: rubrics, training settings and feedback templates."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml

from rubricate.platform.errors import AmbiguityError, InputError
from rubricate.platform.io.filesystem import write_text
from rubricate.platform.io.formats.decoding import open_text
from rubricate.platform.io.yaml_prose import iter_truncations

YAML_SUFFIXES = (".yaml", ".yml")
MAX_YAML_CHARACTERS = 5_000_000


def read_yaml(path: Path) -> Any:
    """Parse YAML with every scalar as a string: `no` and `01` are labels, not False and 1.

    Returns None for an empty file.

    Raises:
        InputError: The file is unreadable, malformed or too large, has a duplicate key, or has
            unquoted text that a comma or a `#` would cut.
    """
    try:
        with open_text(path) as file:
            text = file.read(MAX_YAML_CHARACTERS + 1)
    except AmbiguityError as error:
        raise InputError(
            f"{path.name} is not UTF-8, as YAML requires. Save it as UTF-8."
        ) from error
    _check_size(len(text), path)
    try:
        loader = yaml.BaseLoader(text)
        if (root := loader.get_single_node()) is None:
            return None
        _check_nodes(root, path)
        if truncation := next(iter_truncations(root, text), None):
            line_number, problem = truncation
            raise InputError(f"{path.name}, line {line_number}: {problem}.")
        return loader.construct_document(root)
    except (yaml.YAMLError, RecursionError, OverflowError, UnicodeError) as error:
        problem = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise InputError(
            f"{path.name} is not valid YAML: {problem} Indent with spaces, and put quotes around "
            "text that contains a colon or starts with a brace. Inside { } or [ ], a comma or a "
            "question mark needs them too."
        ) from error


def write_yaml(path: Path, content: Any, header: str = "") -> None:
    body = yaml.safe_dump(content, sort_keys=False, allow_unicode=True, width=1000)
    write_text(path, header + body)


def _check_nodes(root: yaml.Node, path: Path) -> None:
    # Nested aliases can expand exponentially (the "billion laughs" attack).
    @cache
    def compute_size(node: yaml.Node) -> int:
        if isinstance(node, yaml.ScalarNode):
            return len(node.value) + 1
        if isinstance(node, yaml.SequenceNode):
            return 1 + sum(map(compute_size, node.value))
        seen_keys = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen_keys:
                raise InputError(
                    f"{path.name}, line {key.start_mark.line + 1}: {key.value[:60]!r} is given "
                    "twice. Remove one, or start a new entry with a dash."
                )
            seen_keys.add(key.value)
        return 1 + sum(compute_size(key) + compute_size(value) for key, value in node.value)

    _check_size(compute_size(root), path)


def _check_size(character_count: int, path: Path) -> None:
    if character_count > MAX_YAML_CHARACTERS:
        raise InputError(
            f"{path.name} expands to over {MAX_YAML_CHARACTERS:,} characters, which is too large. "
            "Check that it is the right file."
        )
