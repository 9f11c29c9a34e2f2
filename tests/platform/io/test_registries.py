"""Extending the file format and export schema registries from outside the package."""

from dataclasses import replace

import pytest

from rubricate import RubricateError, read_answers, stream_answers
from rubricate.platform.io.exports import registry as export_registry
from rubricate.platform.io.exports.base import ConvertedExport
from rubricate.platform.io.exports.wide_schema import WideSchema
from rubricate.platform.io.formats import registry as format_registry
from rubricate.platform.io.formats.base import FileFormat
from rubricate.platform.io.formats.spool import spool_rows
from rubricate.platform.io.tables import Row, build_table
from rubricate.platform.io.writers import write_table


@pytest.fixture(autouse=True)
def restore_registries():
    registries = (format_registry.FORMATS_BY_SUFFIX, format_registry.OUTPUT_WRITERS)
    snapshots = [dict(registry) for registry in registries]
    schemas = list(export_registry.EXPORT_SCHEMAS)
    yield
    export_registry.EXPORT_SCHEMAS[:] = schemas
    for registry, snapshot in zip(registries, snapshots, strict=True):
        registry.clear()
        registry.update(snapshot)


def read_toy_file(path, is_column, encoding):
    lines = path.read_text().splitlines()
    rows = [Row(number, line.split("~")) for number, line in enumerate(lines, 1)]
    return build_table(path.name, rows, is_column)


def write_toy_file(rows, path):
    with spool_rows(rows, path.parent) as spool:
        path.write_text("".join("~".join(map(str, row)) + "\n" for row in [spool.header, *spool]))


TOY_FORMAT = FileFormat(name="Toy", suffixes=(".toy",), read=read_toy_file, write=write_toy_file)


class ToySchema:
    """Stores each answer as `id|text` in the column `Payload`."""

    signature_columns = ("payload", "toy score")

    def matches_header(self, header):
        return header == ["Payload", "Toy score"]

    def convert_table(self, table, selection):
        rows = [row._replace(cells=[*row.cells[0].split("|"), row.cells[1]]) for row in table.rows]
        header = [selection.id or "id", "text", "score"]
        return ConvertedExport(replace(table, header=header, rows=rows), is_reshaped=True)


def summarize_answers(answers):
    return [(answer.id, answer.item, answer.text, answer.marks) for answer in answers]


def test_registered_format_is_written_and_read(tmp_path):
    path, rows = tmp_path / "a.toy", [{"id": "007", "text": "oak, tall", "score": 2}]
    with pytest.raises(RubricateError, match="End its name with"):
        write_table(rows, path)
    format_registry.register_file_format(TOY_FORMAT)
    write_table(iter(rows), path)
    assert path.read_text() == "id~text~score\n007~oak, tall~2\n"
    for answers in (read_answers(path), stream_answers(path), read_answers(tmp_path)):
        assert summarize_answers(answers) == [("007", "", "oak, tall", {"score": "2"})]


def test_format_with_duplicate_suffix_is_rejected():
    with pytest.raises(ValueError, match=r"\.csv.*already registered"):
        format_registry.register_file_format(replace(TOY_FORMAT, suffixes=(".toy", ".csv")))
    assert ".toy" not in format_registry.FORMATS_BY_SUFFIX


def test_registered_schema_locates_header_and_converts_rows(tmp_path):
    (path := tmp_path / "a.csv").write_text("Exported,on,Monday\nPayload,Toy score\n007|oak,2\n")
    with pytest.raises(RubricateError):
        read_answers(path)
    export_registry.register_export_schema(ToySchema())
    for answers in (read_answers(path), stream_answers(path)):
        assert summarize_answers(answers) == [("007", "", "oak", {"score": "2"})]


def test_registered_wide_schema_takes_priority_over_fallbacks(tmp_path):
    (path := tmp_path / "a.csv").write_text("Username,Task 1?,Earned 1,Task 2?\nann,oak,2,elm\n")
    assert [answer.item for answer in read_answers(path)] == ["Task 1?", "Task 2?"]
    export_registry.register_export_schema(
        WideSchema(
            name="a toy quiz",
            answer_column=r"task (?P<item>(?P<n>\d+))\?",
            score_column="earned {n}",
        )
    )
    assert summarize_answers(read_answers(path)) == [
        ("ann", "1", "oak", {"score": "2"}),
        ("ann", "2", "elm", {}),
    ]
