import io
import tempfile
import zipfile

import pytest
from docx import Document
from matplotlib.figure import Figure
from pypdf import PdfWriter

from rubricate.platform.errors import AmbiguityError, InputError
from rubricate.platform.io.column_names import is_role_column
from rubricate.platform.io.formats import pdf, zip_files
from rubricate.platform.io.readers import read_table, stream_table

CANVAS_TEXT_ENTRY = (
    "<html><head><title>Trees: Cy Orr</title></head><body>\n<h1>Trees: Cy Orr</h1>\n"
    '<div style="width: 600px; margin: 0"><h1>Elms</h1><p>They grew.</p></div></body></html>'
)


def render_page(text=None, file_format="pdf"):
    """Render `text`, or else an image as a scanner would."""
    figure, output = Figure(), io.BytesIO()
    if text:
        figure.text(0.1, 0.5, text)
    else:
        figure.figimage([[0, 1], [1, 0]])
    figure.savefig(output, format=file_format)
    return output.getvalue()


def join_pdfs(*contents):
    writer, output = PdfWriter(), io.BytesIO()
    for content in contents:
        writer.append(io.BytesIO(content))
    writer.write(output)
    return output.getvalue()


def build_docx(text, has_picture=False):
    document, output = Document(), io.BytesIO()
    document.add_paragraph(text)
    if has_picture:
        document.add_picture(io.BytesIO(render_page(file_format="png")))
    document.save(output)
    return output.getvalue()


def write_zip(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


@pytest.fixture(params=["directory", "zip"])
def read_files(request, tmp_path):
    def read(files, encoding=None):
        path = write_zip(tmp_path / "all.zip", {f"all/{name}": files[name] for name in files})
        if request.param == "directory":
            with zipfile.ZipFile(path) as archive:
                archive.extractall(tmp_path)
            path = tmp_path / "all"
        return read_table(path, is_role_column, encoding)

    return read


def get_columns(table, *names):
    return [tuple(row.cells[table.header.index(name)] for name in names) for row in table.rows]


def test_canvas_download_has_one_answer_per_user(read_files):
    table = read_files(
        {
            "ashann_11_901_part_2_3.txt": "First.",
            "ashann_11_902_more.docx": build_docx("Second."),
            "bellbo_LATE_12_903_essay.PDF": render_page("the elm\nis old"),
            "orrcy_13_text.html": CANVAS_TEXT_ENTRY,
            "paydi_14_link.html": "<p>Redirecting</p>",
            "rayed_15_904_data.csv": "a,b",
            "rayed_15_905_broken.docx": "not a document",
            "instructions.txt": "Write an essay.",
        }
    )
    assert get_columns(table, "id", "text", "unread") == [
        ("11", "First.\n\nSecond.", ""),
        ("12", "the elm is old", ""),
        ("13", "Elms\nThey grew.", ""),
        ("14", "", "paydi_14_link.html"),
        ("15", "", "rayed_15_904_data.csv, rayed_15_905_broken.docx"),
    ]
    assert "instructions.txt" in table.warnings[-1]


def test_anonymous_canvas_download_has_anonymous_ids(read_files):
    table = read_files({"anon_aB3d9_7_a.txt": "Elm.", "LATE_anon_12345_8_a.txt": "Ash."})
    assert sorted(get_columns(table, "id")) == [("anon_12345",), ("anon_aB3d9",)]


def test_moodle_download_has_one_answer_per_participant(read_files):
    table = read_files(
        {
            "Ann Ash_7_assignsubmission_file_/drafts/a.txt": "Attached.",
            "Ann Ash_7_assignsubmission_onlinetext/onlinetext.html": "<p>Typed.</p>",
            "Bo Bell_8_assignsubmission_file_photo.jpg": "pixels",
            "marks.csv": "id,score\n7,2\n",
        }
    )
    assert get_columns(table, "id", "name", "text", "unread", "score") == [
        ("7", "Ann Ash", "Attached.\n\nTyped.", "", "2"),
        ("8", "Bo Bell", "", "Bo Bell_8_assignsubmission_file_photo.jpg", ""),
    ]


def test_downloads_in_subdirectories_are_separate_items(read_files):
    table = read_files({f"q{n}/Ann_7_assignsubmission_file/a.txt": f"Text {n}" for n in (1, 2)})
    assert get_columns(table, "id", "item", "text") == [
        ("7", "q1", "Text 1"),
        ("7", "q2", "Text 2"),
    ]


@pytest.mark.parametrize(
    "stems",
    [["essay_2026_10_ann", "essay_2026_11_bo"], ["ann_2026_10_essay", "bo_2026_11_essay"]],
)
def test_dated_file_names_are_not_canvas_ids(read_files, stems):
    table = read_files({f"{stem}.txt": "Elm." for stem in stems})
    assert get_columns(table, "id") == [(stem,) for stem in stems]


def test_scans_and_pictures_are_unread(read_files, monkeypatch):
    monkeypatch.setattr(pdf, "MAX_PDF_PAGES", 2)
    page, scan = render_page("elm"), render_page()
    table = read_files(
        {
            "a.pdf": scan,
            "b.pdf": join_pdfs(page, scan),
            "c.pdf": page[:200],
            "d.pdf": join_pdfs(page, page, page),
            "e.docx": build_docx("See:", has_picture=True),
            "f.html": '<p><img src="work.png"></p>',
        }
    )
    assert get_columns(table, "text", "unread") == [
        ("", "a.pdf"),
        ("elm", "b.pdf page 2"),
        ("", "c.pdf"),
        ("", "d.pdf"),
        ("See:\n", "pictures in e.docx"),
        ("", "work.png"),
    ]


def test_encoding_applies_only_to_documents_that_are_not_unicode(read_files):
    files = {"a.txt": "café".encode(), "b.txt": "café".encode("cp1252")}
    with pytest.raises(AmbiguityError, match=r"b\.txt, line 1"):
        read_files(files)
    assert get_columns(read_files(files, "cp1252"), "text") == [("café",), ("café",)]


def test_table_is_read_beside_its_documentation(read_files):
    table = read_files({"Form.csv": "id,text\n1,elm\n", "about.pdf": "", "._Form.csv": "x"})
    assert get_columns(table, "id", "text") == [("1", "elm")]
    assert "about.pdf" in table.warnings[-1]


def test_zip_leaves_no_files_behind(tmp_path, monkeypatch):
    (temporary_directory := tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary_directory))
    path = write_zip(tmp_path / "a.zip", {"../../a.txt": "Elm.", "old\\b.txt": "Ash."})
    assert get_columns(stream_table(path, is_role_column), "id") == [("a",), ("old/b",)]
    assert sorted(tmp_path.rglob("*")) == [path, temporary_directory]


@pytest.mark.parametrize(
    ("limit_name", "limit", "files", "message"),
    [
        ("MAX_ARCHIVE_BYTES", 1000, {"a.csv": "x" * 1001}, "unpacks to over 1,000 bytes"),
        ("MAX_ARCHIVE_BYTES", 100_000, {"a.docx": build_docx("Elm.")}, "documents in a.zip"),
        ("MAX_ARCHIVE_FILES", 1, {"a.txt": "", "b.txt": ""}, "over 1 files"),
        ("MAX_ARCHIVE_CELLS", 3, {"a.csv": "id,text\n1,a\n2,b\n"}, "over 3 cells"),
    ],
    ids=["bytes", "nested bytes", "files", "cells"],
)
def test_oversized_zip_is_rejected(tmp_path, monkeypatch, limit_name, limit, files, message):
    monkeypatch.setattr(zip_files, limit_name, limit)
    with pytest.raises(InputError, match=message):
        read_table(write_zip(tmp_path / "a.zip", files), is_role_column)


def test_empty_or_truncated_zip_is_rejected(tmp_path):
    path = write_zip(tmp_path / "a.zip", {})
    with pytest.raises(InputError, match=r"^a\.zip contains neither"):
        read_table(path, is_role_column)
    path.write_bytes(path.read_bytes()[:10])
    with pytest.raises(InputError, match="not a zip file"):
        read_table(path, is_role_column)
