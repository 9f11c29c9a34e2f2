import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from rubricate import Feedback, Rubric, write_class_summary, write_feedback
from rubricate.platform.errors import OutputError
from rubricate.platform.io.filesystem import (
    check_output_directory,
    write_atomically,
    write_directory_atomically,
    write_text,
)
from rubricate.platform.io.output_record import RECORD_FILENAME
from rubricate.platform.io.overwrite import OverwriteError, allow_overwrite
from rubricate.platform.io.writers import TABLE_SUFFIXES, check_output, write_table

ROWS = [{"id": "Zoë", "label": "1"}]


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
def test_unedited_output_is_replaced_and_edited_output_requires_force(tmp_path, suffix):
    path = tmp_path / f"grades{suffix}"
    write_table(ROWS, path)
    write_table(ROWS * 2, path)
    original_stat = path.stat()
    path.write_bytes(edited_bytes := path.read_bytes()[::-1])
    os.utime(path, ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))
    with pytest.raises(OverwriteError, match=r"has changed since.*--force"):
        write_table(ROWS, path)
    assert path.read_bytes() == edited_bytes
    with allow_overwrite(True):
        write_table(ROWS, path)
    assert path.read_bytes() != edited_bytes
    write_table(ROWS * 3, path)


@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree])
def test_output_is_recognized_after_directory_is_relocated(tmp_path, relocate):
    write_text(tmp_path / "old" / "report.html", "first")
    relocate(tmp_path / "old", tmp_path / "new")
    write_text(tmp_path / "new" / "report.html", "second")
    assert (tmp_path / "new" / "report.html").read_text() == "second"


def test_backup_copy_of_output_is_not_replaced(tmp_path):
    write_text(tmp_path / "grades.csv", "first")
    shutil.copy(tmp_path / "grades.csv", tmp_path / "backup.csv")
    with pytest.raises(OverwriteError, match="not recorded"):
        write_text(tmp_path / "backup.csv", "second")


def test_empty_file_is_replaced(tmp_path):
    (path := tmp_path / "grades.csv").touch()
    write_text(path, "first")
    assert path.read_text() == "first"


def test_symlink_has_the_protection_of_its_target(tmp_path):
    write_text(target := tmp_path / "shared" / "grades.csv", "first")
    (link := tmp_path / "latest.csv").symlink_to(target)
    write_text(link, "second")
    assert target.read_text() == "second"
    target.write_text("edited")
    with pytest.raises(OverwriteError):
        write_text(link, "third")


def test_file_created_during_write_is_not_replaced(tmp_path):
    path = tmp_path / "grades.csv"
    with pytest.raises(OverwriteError), write_atomically(path) as temporary_path:
        temporary_path.write_text("output")
        path.write_text("marks")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["marks"]


def test_record_contains_no_names_or_content(tmp_path):
    write_table(ROWS, tmp_path / "Zoë.csv")
    assert set((tmp_path / RECORD_FILENAME).read_text()) <= set("0123456789abcdef \n")


def test_malformed_record_protects_files_and_accepts_new_entries(tmp_path):
    write_text(tmp_path / "a.csv", "first")
    (tmp_path / RECORD_FILENAME).write_bytes(b"\xff\x00 truncated")
    with pytest.raises(OverwriteError):
        write_text(tmp_path / "a.csv", "second")
    write_text(tmp_path / "b.csv", "first")
    write_text(tmp_path / "b.csv", "second")


def test_unwritable_record_warns_and_still_writes_output(tmp_path, caplog):
    (tmp_path / RECORD_FILENAME).mkdir()
    write_text(tmp_path / "a.csv", "first")
    assert (tmp_path / "a.csv").read_text() == "first"
    assert "will require --force" in caplog.text


def test_concurrent_writes_are_all_recorded(tmp_path):
    paths = [tmp_path / f"{index % 20}.csv" for index in range(200)]
    with ThreadPoolExecutor(8) as executor:
        list(executor.map(write_text, paths, map(str, range(200))))
    for path in set(paths):
        write_text(path, "last")


@pytest.mark.parametrize("name", ["file/grades.csv", f"{'x' * 300}.csv"], ids=["parent", "name"])
def test_check_output_rejects_path_that_cannot_be_created(tmp_path, name):
    (tmp_path / "file").touch()
    with allow_overwrite(True), pytest.raises(OutputError, match="Cannot write in"):
        check_output(tmp_path / name, TABLE_SUFFIXES)
    assert list(tmp_path.iterdir()) == [tmp_path / "file"]


def test_edited_file_in_output_directory_requires_force(tmp_path):
    def write_encoder(content):
        with write_directory_atomically(directory) as temporary_directory:
            (temporary_directory / "config.json").write_text(content)

    directory = tmp_path / "encoder"
    write_encoder("first")
    write_encoder("second")
    (directory / "config.json").write_text("edited")
    with pytest.raises(OverwriteError, match=r"config\.json has changed"):
        check_output_directory(directory, replaceable_files={"config.json"}, description="one")
    with pytest.raises(OverwriteError):
        write_encoder("third")
    with allow_overwrite(True):
        write_encoder("fourth")
    assert (directory / "config.json").read_text() == "fourth"


@pytest.mark.parametrize("write", [write_feedback, write_class_summary])
def test_feedback_writers_take_force(tmp_path, write):
    drafts = [Feedback("s1", "1", "Good.", (), (), False, "")]
    rubrics = {"": Rubric(levels=["0", "1"])}
    (path := tmp_path / "feedback.html").write_text("notes")
    with pytest.raises(OverwriteError):
        write(drafts, path, rubrics)
    write(drafts, path, rubrics, force=True)
    assert "<html" in path.read_text()
    path.write_text("notes")
    with pytest.raises(OverwriteError):
        write(drafts, path, rubrics)
