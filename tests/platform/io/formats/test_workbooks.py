import struct
import sys

import pytest
from xlsxwriter import Workbook

from rubricate import RubricateError, read_answers


def read_sheet(tmp_path, rows, merged_ranges):
    with Workbook(tmp_path / "a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for cell_range in merged_ranges:
            sheet.merge_range(cell_range, "")
        for index, row in enumerate(rows):
            sheet.write_row(index, 0, row)
    return [(answer.id, answer.marks) for answer in read_answers(tmp_path / "a.xlsx")]


def test_merged_score_heading_names_each_rater(tmp_path):
    rows = [["Class 4"], ["id", "text", "Mark"], ["a", "elm", 0, 1]]
    assert read_sheet(tmp_path, rows, ["A1:D1", "C2:D2"]) == [("a", {"Mark 1": "0", "Mark 2": "1"})]


@pytest.mark.parametrize("vertical_ranges", [[], ["A1:A2", "B1:B2"]])
@pytest.mark.parametrize(
    ("subheadings", "expected"),
    [(["Rater 1", "Rater 2"], ["Rater 1", "Rater 2"]), (["Ann", "Bo"], ["Score 1", "Score 2"])],
)
def test_subheadings_are_not_an_answer(tmp_path, vertical_ranges, subheadings, expected):
    rows = [["id", "text", "Score"], [None, None, *subheadings], ["a", "elm", 0, 1]]
    assert read_sheet(tmp_path, rows, ["C1:D1", *vertical_ranges]) == [
        ("a", dict(zip(expected, "01", strict=True)))
    ]


def test_cells_merged_for_width_or_height_add_nothing(tmp_path):
    rows = [["id", "text", None, "score"], ["a", "elm", None, 1], [], ["b", "ash", None, 2]]
    assert read_sheet(tmp_path, rows, ["B1:C1", "A2:A3", "B2:C3"]) == [
        ("a", {"score": "1"}),
        ("b", {"score": "2"}),
    ]


def test_id_merged_over_rows_applies_to_each(tmp_path):
    rows = [["id", "item", "text"], ["a", "q1", "elm"], [None, "q2", "ash"]]
    assert read_sheet(tmp_path, rows, ["A2:A3"]) == [("a", {}), ("a", {})]


@pytest.mark.parametrize(
    ("number_format", "value", "expected"),
    [
        ("00000", 7, "00007"),
        ("000", 12345, "12345"),
        ('"S"0000', 42, "S0042"),
        (r"00\-000", 1234, "01-234"),
        ("00.00", 7, "7"),
        ("#,##0", 1234, "1234"),
    ],
)
def test_id_is_read_as_displayed(tmp_path, number_format, value, expected):
    with Workbook(tmp_path / "a.xlsx") as workbook:
        workbook.add_worksheet("Empty")
        sheet = workbook.add_worksheet()
        sheet.write_row("B2", ["id", "text"])
        sheet.write("B3", value, workbook.add_format({"num_format": number_format}))
        sheet.write("C3", "elm")
    assert [answer.id for answer in read_answers(tmp_path / "a.xlsx")] == [expected]


def write_xls(path, cells, sheet_count=1):
    """Write identical BIFF8 sheets of text cells, keyed by (row, column), in a compound file."""

    def pack_record(record_type, data=b""):
        return struct.pack("<HH", record_type, len(data)) + data

    def pack_substream(kind, body):
        return pack_record(0x809, struct.pack("<HH12x", 0x600, kind)) + body + pack_record(0x0A)

    def pack_globals(offset):
        sheets = (struct.pack("<I2xBxB", offset, 1, 65 + i) for i in range(sheet_count))
        return pack_substream(5, b"".join(pack_record(0x85, sheet) for sheet in sheets))

    def pack_entry(name, kind, child, start, size):
        encoded_name = f"{name}\0".encode("utf-16-le")
        fields = (encoded_name, len(encoded_name), kind, -1, -1, child, start, size)
        return struct.pack("<64sHBx3i36xiQ", *fields)

    labels = b"".join(
        pack_record(0x204, struct.pack("<HH2xHx", *position, len(text)) + text.encode())
        for position, text in cells.items()
    )
    stream = pack_globals(len(pack_globals(0))) + pack_substream(0x10, labels)
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H10x9i", 0x3E, 3, 0xFFFE, 9, 6, 1, 1, 0, 4096, -2, 0, -2, 0, 0
    )
    allocation_table = struct.pack("<10i", -3, -2, *range(3, 10), -2)
    directory = pack_entry("Root Entry", 5, 1, -2, 0) + pack_entry("Workbook", 2, -1, 2, 4096)
    path.write_bytes(
        header.ljust(512, b"\xff")
        + allocation_table.ljust(512, b"\xff")
        + directory.ljust(512, b"\0")
        + stream.ljust(4096, b"\0")
    )
    return path


def test_xls_is_read_unless_it_spans_too_many_cells(tmp_path, monkeypatch):
    cells = {(0, 0): "text", (1, 0): "elm"}
    assert [answer.text for answer in read_answers(write_xls(tmp_path / "a.xls", cells))] == ["elm"]
    monkeypatch.setattr("rubricate.platform.io.formats.excel.MAX_CELLS", 1000)
    with pytest.raises(RubricateError, match="spans over 1,000 cells"):
        read_answers(write_xls(tmp_path / "a.xls", cells | {(100, 9): "x"}))


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the memory limit.")
def test_xls_that_exceeds_memory_limit_is_rejected(tmp_path):
    path = write_xls(tmp_path / "a.xls", {(0, 0): "text", (65_535, 255): "x"}, sheet_count=6)
    with pytest.raises(RubricateError, match="too much memory"):
        read_answers(path)
