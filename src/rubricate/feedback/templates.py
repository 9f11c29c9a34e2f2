"""Loading, validating and rendering the sentence templates of feedback drafts."""

import logging
import re
import zlib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from rubricate.platform.errors import InputError, format_list
from rubricate.platform.io.yaml_files import read_yaml, write_yaml
from rubricate.platform.results.feedback import READING_LEVELS, TONES

type TemplateSource = str | Path | Mapping[str, str | Sequence[str]]
"""The path of a YAML file, or a mapping from template keys to one or more variants."""

_FIELD = re.compile(r"\{([^{}]*)\}")
# Every file that `templates` wrote before holds these, beside the teacher's own sentences.
_RETIRED_KEYS = {"level_with_verb", "level_with_description", "top_with_verb", "changed_words"}
_FILE_HEADER = """\
# Edit any sentence, or delete it to keep the usual one. Use it with --templates.
# Where there is a list, each answer gets one of them. An empty sentence ("") is left out.
# Words in {braces} are filled in. Put quotes around a sentence that has a colon.
"""

log = logging.getLogger("rubricate")


class FeedbackTemplates:
    """The neutral templates, overridden in turn by the tone's, the reading level's and the user's.

    Args:
        tone: One of `TONES`.
        reading_level: One of `READING_LEVELS`.
        templates: The user's overrides.

    Raises:
        InputError: `tone` or `reading_level` is unknown, or `templates` is invalid.
    """

    def __init__(
        self,
        tone: str = "warm",
        reading_level: str = "standard",
        templates: TemplateSource | None = None,
    ) -> None:
        for parameter, value, choices in (
            ("tone", tone, TONES),
            ("reading level", reading_level, READING_LEVELS),
        ):
            if value not in choices:
                raise InputError(
                    f"Unknown {parameter} {value!r}. Use one of {format_list(choices)}."
                )
        self.tone, self.reading_level = tone, reading_level
        overrides = _load_overrides(templates or {})
        builtin_templates = _load_builtin_templates()
        self.sentences = {
            **builtin_templates["neutral"],
            **builtin_templates[tone],
            **builtin_templates.get(reading_level, {}),
            # A teacher's own praise, or an omitted level, holds in a flagged draft too.
            **({"strength_unsure": overrides["strength"]} if "strength" in overrides else {}),
            **({"level_unsure": ""} if overrides.get("level") == "" else {}),
            **overrides,
        }

    def render_template(self, key: str, answer_text: str, **fields: str) -> str:
        """Fill `fields` into a variant of the template `key`, chosen by a hash of `answer_text`."""
        variants = _coerce_list(self.sentences[key])
        variant = variants[zlib.crc32((key + answer_text).encode()) % len(variants)]
        # A single pass, so that braces in a student's text are never parsed as a field.
        return _FIELD.sub(lambda match: fields[match[1]], variant).strip()

    def save(self, path: Path) -> None:
        """Write all templates as a YAML file that can be edited and passed as `templates`."""
        write_yaml(path, self.sentences, _FILE_HEADER)


@cache
def _load_builtin_templates() -> dict[str, dict[str, Any]]:
    return read_yaml(Path(__file__).with_suffix(".yaml"))


def _coerce_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _load_overrides(source: TemplateSource) -> dict[str, Any]:
    """Read the user's templates, and validate their keys, types and fields."""
    location, overrides = "The templates", source
    if isinstance(source, str | Path):
        location, overrides = Path(source).name, read_yaml(Path(source)) or {}
    if not isinstance(overrides, Mapping):
        raise InputError(
            f"{location}: expected `name: sentence` lines, as `rubricate templates` writes."
        )
    defaults = _load_builtin_templates()["neutral"]
    if retired_keys := sorted(_RETIRED_KEYS & overrides.keys()):
        log.warning(f"{location}: drafts no longer use {format_list(retired_keys)}.")
    overrides = {key: value for key, value in overrides.items() if key not in _RETIRED_KEYS}
    for key, value in overrides.items():
        if key not in defaults:
            raise InputError(
                f"{location}: unknown template {key!r}. Use one of {format_list(defaults, 60)}."
            )
        variants = _coerce_list(value)
        if not variants or not all(isinstance(variant, str) for variant in variants):
            raise InputError(
                f"{location}: {key} must be a sentence in quotes or a list of sentences, "
                f"got {value!r}."
            )
        valid_fields = _FIELD.findall(_coerce_list(defaults[key])[0])
        for field in (field for variant in variants for field in _FIELD.findall(variant)):
            if field not in valid_fields:
                choices = format_list(f"{{{name}}}" for name in valid_fields) or "no fields"
                raise InputError(
                    f"{location}: {key} cannot use the field {{{field}}}. It takes {choices}."
                )
    return dict(overrides)
