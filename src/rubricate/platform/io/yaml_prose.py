"""Finding unquoted prose that YAML cuts at a comma or a `#`."""

import re
from collections.abc import Iterator
from itertools import pairwise

import yaml

# These keys hold lists of labels, in which a comma is always a separator.
_LABEL_LIST_KEYS = ("levels", "subgrades")
_COMMENT_START = re.compile(r"([ \t]+)#+(\S?)")
_SETTING_VALUE = re.compile(r"[\d.e+-]+|true|false")
_COMMA_PROBLEM = (
    "a comma inside { } or [ ] ends the text at %r. Put double quotes around each whole text, or "
    "write each entry on its own line, without the brackets"
)
_COMMENT_PROBLEM = (
    "a # starts a comment, which ends the text at %r. Put double quotes around the whole text, or "
    "move the comment to its own line"
)


def iter_truncations(root: yaml.Node, source: str) -> Iterator[tuple[int, str]]:
    """Yield a line number and a problem for each scalar that looks like part of a longer text."""
    stack = [("", root)]
    while stack:
        key, node = stack.pop()
        if isinstance(node, yaml.ScalarNode):
            if _is_plain(node) and _is_cut_by_comment(node, source):
                yield node.end_mark.line + 1, _COMMENT_PROBLEM % node.value[-40:]
            continue
        if isinstance(node, yaml.MappingNode):
            stack += [(name.value, value) for name, value in reversed(node.value)]
            # The text after the comma became a key without a value.
            cut_nodes = [
                previous
                for (_, previous), (name, value) in pairwise(node.value)
                if _is_plain(previous)
                and previous.value
                and not value.value
                and ":" not in source[name.end_mark.index : value.end_mark.index]
            ]
        else:
            stack += [(key, child) for child in reversed(node.value)]
            cut_nodes = [
                first
                for first, second in pairwise(node.value)
                if str(key).lower() not in _LABEL_LIST_KEYS
                and _is_plain(first)
                and _is_plain(second)
                and " " in first.value + second.value
            ]
        if cut_nodes and getattr(node, "flow_style", False):
            yield cut_nodes[0].end_mark.line + 1, _COMMA_PROBLEM % cut_nodes[0].value[-40:]


def _is_plain(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and node.style is None


def _is_cut_by_comment(node: yaml.ScalarNode, source: str) -> bool:
    """Whether the `#` after `node` reads as text, as in `tree #1` or `count the # of rings`."""
    match = _COMMENT_START.match(source, node.end_mark.index)
    if not match or _SETTING_VALUE.fullmatch(node.value):
        return False
    is_mid_sentence = " " in node.value and not node.value.endswith((".", "?", "!"))
    return bool(match[2]) or (len(match[1]) == 1 and is_mid_sentence)
