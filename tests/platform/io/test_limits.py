import zipfile
from itertools import islice

import pyarrow as pa
import pytest
from docx import Document
from pyarrow.parquet import write_table
from xlsxwriter import Workbook

from rubricate import RubricateError, read_answers
from rubricate.platform.io.filesystem import MAX_FILE_BYTES
from rubricate.platform.io.formats.parquet import iter_parquet_rows


def assert_read_raises(path, message):
    with pytest.raises(RubricateError, match=message):
        read_answers(path)


def test_oversized_file_is_rejected(tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    assert_read_raises(tmp_path / "a.csv", "Split it into a directory of parts")


def test_oversized_line_is_rejected(tmp_path):
    (tmp_path / "a.jsonl").write_text("[" * 11_000_000)
    assert_read_raises(tmp_path / "a.jsonl", "line 1 is over 10,000,000 characters")


def test_oversized_essay_error_names_file(tmp_path):
    (tmp_path / "long.txt").write_text("a" * 100_001)
    assert_read_raises(tmp_path, r"long\.txt, file 1: the answer has 100,001 characters")


def test_distant_cell_is_rejected_only_if_it_has_value(tmp_path):
    for value in ("x", None):
        with Workbook(tmp_path / f"{value}.xlsx") as workbook:
            sheet = workbook.add_worksheet()
            sheet.write_column(0, 0, ["text", "oak"])
            sheet.write("XFD5000", value, workbook.add_format({"bold": True}))
    assert_read_raises(tmp_path / "x.xlsx", "spans over 20,000,000 cells")
    assert [answer.text for answer in read_answers(tmp_path / "None.xlsx")] == ["oak"]


def test_workbook_with_oversized_shared_string_expansion_is_rejected(tmp_path):
    with Workbook(tmp_path / "a.xlsx") as workbook:
        workbook.add_worksheet().write_column(0, 0, ["x" * 32_000] * 16_000)
    assert_read_raises(tmp_path / "a.xlsx", "bytes of text")


def write_ods(path, row_count, column_count):
    cell = '<table:table-cell {} office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    repeat_attribute = f'table:number-columns-repeated="{column_count}"'
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml",
            '<office:spreadsheet><table:table table:name="a">'
            f"<table:table-row>{cell.format('', 'text')}</table:table-row>"
            f'<table:table-row table:number-rows-repeated="{row_count}">'
            f"{cell.format(repeat_attribute, 'oak')}"
            '</table:table-row><table:table-row table:number-rows-repeated="1000000">'
            '<table:table-cell table:number-columns-repeated="1024"/></table:table-row>'
            "</table:table></office:spreadsheet>",
        )
    return path


def test_ods_repeats_count_only_for_nonempty_cells(tmp_path):
    assert len(read_answers(write_ods(tmp_path / "a.ods", 3, 1))) == 3
    assert_read_raises(write_ods(tmp_path / "a.ods", 100_000, 900), "spans over")


def test_docx_with_oversized_uncompressed_markup_is_rejected(tmp_path):
    Document().save(tmp_path / "a.docx")
    with zipfile.ZipFile(
        tmp_path / "a.docx", "a", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        archive.writestr("word/more.xml", b" " * 21_000_000)
    assert_read_raises(tmp_path, r"a\.docx unpacks to over 20,000,000 bytes")


@pytest.mark.parametrize(
    ("texts", "max_row_count"),
    [
        (["x" * 1_000_001], 0),
        ([None] * 1_000_001, 0),
        (["x" * 1000] * 5000, 1000),
    ],
)
def test_parquet_with_oversized_uncompressed_data_is_rejected(
    tmp_path, monkeypatch, texts, max_row_count
):
    monkeypatch.setattr("rubricate.platform.io.formats.parquet.MAX_FILE_BYTES", 1_000_000)
    write_table(pa.table({"text": texts}), path := tmp_path / "a.parquet")
    assert path.stat().st_size < 100_000
    with pytest.raises(RubricateError, match=r"a\.parquet unpacks to over 1,000,000 bytes"):
        list(islice(iter_parquet_rows(path), max_row_count + 1))
