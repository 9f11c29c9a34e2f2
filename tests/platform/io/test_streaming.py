import resource
import signal
import subprocess
import sys
import tracemalloc

import pandas as pd
import pytest

from rubricate import RubricateError, read_answers, stream_answers
from rubricate.platform.errors import OutputError
from rubricate.platform.io.filesystem import replace_atomically, write_atomically, write_text
from rubricate.platform.io.formats import parquet
from rubricate.platform.io.writers import TABLE_SUFFIXES, write_table


def generate_rows(row_count, start=0):
    for i in range(start, start + row_count):
        yield {"id": f"{i:05}", "text": f'Café, "tall"\n{i} ' + "grew " * 100, "score": i % 3}


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
def test_written_table_streams_back_repeatedly(tmp_path, suffix):
    write_table(generate_rows(5), path := tmp_path / f"a{suffix}")
    answers = read_answers(path)
    assert [(answer.id, answer.text, int(answer.marks["score"])) for answer in answers] == [
        tuple(row.values()) for row in generate_rows(5)
    ]
    assert list(stream_answers(path)) == list(stream_answers(path)) == answers


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
def test_peak_memory_is_independent_of_row_count(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(parquet, "ROW_GROUP_SIZE", 500)

    def measure_peak_memory(row_count):
        tracemalloc.start()
        write_table(generate_rows(row_count), path := tmp_path / f"a{suffix}")
        assert sum(1 for _ in stream_answers(path)) == row_count
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    write_table(generate_rows(1), tmp_path / f"imports{suffix}")
    assert measure_peak_memory(6300) < 1.2 * measure_peak_memory(2100)


def test_directory_parts_are_concatenated_in_natural_order(tmp_path):
    write_table(generate_rows(2), tmp_path / "part2.csv")
    write_table(
        (dict(reversed(row.items())) for row in generate_rows(1, 2)), tmp_path / "part10.parquet"
    )
    (tmp_path / "_SUCCESS").touch()
    answers = list(stream_answers(tmp_path))
    assert [answer.id for answer in answers] == ["00000", "00001", "00002"]
    assert answers[-1].origin == "part10.parquet, row 1"
    write_table([{"id": "1", "label": "2"}], tmp_path / "part11.csv")
    with pytest.raises(RubricateError, match=r"part11\.csv has other columns"):
        read_answers(tmp_path)


def test_partition_column_is_read_from_paths(tmp_path):
    frame = pd.DataFrame({"id": ["007", "7"], "text": ["a", "b"], "item": ["q 1", "q/2"]})
    frame.to_parquet(tmp_path / "parts", partition_cols=["item"])
    assert sorted(read_answers(tmp_path / "parts"), key=lambda answer: answer.id) == read_answers(
        frame
    )


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
def test_column_only_in_last_row_is_written(tmp_path, suffix):
    rows = [{"text": "<r>a</r>"}, {"text": "b", "score": 1.5}]
    write_table(iter(rows), path := tmp_path / f"a{suffix}")
    actual = [(answer.text, answer.marks) for answer in read_answers(path)]
    assert actual == [("<r>a</r>", {}), ("b", {"score": "1.5"})]


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
@pytest.mark.parametrize("row_count", [1, 100])
def test_failed_write_preserves_previous_file(tmp_path, suffix, row_count):
    write_text(path := tmp_path / f"a{suffix}", "previous")
    expected_paths = set(tmp_path.iterdir())
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    previous_handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    # One row fits in the spool, so the failure occurs in the format's writer.
    resource.setrlimit(resource.RLIMIT_FSIZE, (545, limits[1]))
    try:
        with pytest.raises(OutputError, match="Nothing there was changed"):
            write_table(generate_rows(row_count), path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, previous_handler)
    assert set(tmp_path.iterdir()) == expected_paths
    assert path.read_text() == "previous"


def test_directory_replacement_is_complete_and_keeps_permissions(tmp_path):
    (target := tmp_path / "model").mkdir(0o700)
    (target / "old").touch()
    with replace_atomically(target) as temporary_path:
        temporary_path.mkdir(0o755)
        (temporary_path / "new").touch()
    assert list(tmp_path.rglob("*")) == [target, target / "new"]
    assert target.stat().st_mode & 0o777 == 0o700


KILLED_WRITER_SCRIPT = """
import os, pathlib, sys
from rubricate.platform.io.filesystem import write_atomically
with write_atomically(pathlib.Path(sys.argv[1])) as temporary_path:
    temporary_path.with_name(sys.argv[2]).write_text(sys.argv[2])
    os._exit(9)
"""


def test_write_removes_stale_staging_but_keeps_active_and_backup(tmp_path):
    (tmp_path / ".rubricate-mine").mkdir()
    (tmp_path / ".rubricate-mine" / "notes").write_text("mine")
    with write_atomically(tmp_path / "slow") as active_path:
        active_path.write_text("live")
        for stale_name in ("previous", "new"):
            subprocess.run(
                [sys.executable, "-c", KILLED_WRITER_SCRIPT, tmp_path / "model", stale_name],
                check=False,
            )
        assert len(list(tmp_path.glob(".rubricate-*"))) == 4
        write_table(generate_rows(1), tmp_path / "a.csv")
    assert (tmp_path / "slow").read_text() == "live"
    remaining_contents = {
        path.read_text() for path in tmp_path.glob(".rubricate-*/*") if "lock" not in path.name
    }
    assert remaining_contents == {"mine", "previous"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encoding_is_detected_after_long_ascii_prefix(tmp_path, encoding):
    texts = ["plain words"] * 5000 + ["café “crème”"] * 50
    body = "".join(f"{number},{text}\n" for number, text in enumerate(texts))
    (tmp_path / "a.csv").write_text(f"id,text\n{body}", encoding)
    assert [answer.text for answer in stream_answers(tmp_path / "a.csv")] == texts
