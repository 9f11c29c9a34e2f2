"""Any input gives a result or a `RubricateError`, and never another exception."""

import io
import json
import os
import zipfile
from contextlib import suppress

import pytest
import yaml
from docx import Document
from hypothesis import given, settings
from hypothesis import strategies as st

from rubricate import Answer, Rubric, RubricateError, read_answers, stream_answers
from rubricate.platform.example_data import EXAMPLE_DIRECTORY
from rubricate.platform.io.writers import write_table
from rubricate.platform.scales import resolve_item_rubrics

FUZZ_SETTINGS = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", 40)), derandomize=True, deadline=None
)


def generate_strings(*fragments, max_size):
    return st.lists(st.sampled_from(fragments) | st.text(max_size=2), max_size=max_size).map(
        "".join
    )


def generate_corruptions(content, replacements):
    """A strategy that deletes or replaces up to four spans of `content`."""

    def apply_edits(edits):
        result = content
        for offset, length, replacement in edits:
            result = result[:offset] + replacement + result[offset + length :]
        return result

    edit = st.tuples(st.integers(0, len(content)), st.integers(0, 8), replacements)
    return st.lists(edit, min_size=1, max_size=4).map(apply_edits)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


labels = generate_strings(
    *"0123aB.,-+: ",
    "e9",
    "e-99",
    "0000001",
    "Level ",
    "two",
    " - good",
    "yes",
    "٢",
    "²",
    max_size=4,
)


@FUZZ_SETTINGS
@given(st.lists(labels, min_size=1, max_size=5))
def test_inferred_scale_contains_every_label(label_list):
    answers = [Answer(str(i), "a", marks={"r": label}) for i, label in enumerate(label_list)]
    try:
        rubric = resolve_item_rubrics(answers, None)[""]
    except RubricateError:
        return
    assert {rubric.parse_label(label) for label in label_list} <= set(rubric.parsed_labels)
    assert [
        rubric.parse_label(rubric.format_label(parsed)) for parsed in rubric.parsed_labels
    ] == rubric.parsed_labels


yaml_keys = st.sampled_from(
    [*Rubric.model_fields, "label", "subgrades", "id", "description", "level"]
)
yaml_values = st.recursive(
    labels,
    lambda children: (
        st.lists(children, max_size=3) | st.dictionaries(yaml_keys | labels, children, max_size=3)
    ),
    max_leaves=8,
)
yaml_fragments = generate_strings(
    *":-[]{}\"'\n\t#|?", "&a ", "*a", "!!python/name:os.system ", '"\\U', max_size=3
)


@FUZZ_SETTINGS
@given(
    st.dictionaries(yaml_keys, yaml_values, max_size=2).map(yaml.safe_dump)
    | generate_corruptions((EXAMPLE_DIRECTORY / "rubric.yaml").read_text()[:900], yaml_fragments)
)
def test_loaded_rubric_is_usable_and_round_trips(directory, content):
    (path := directory / "rubric.yaml").write_text(content)
    try:
        rubric = Rubric.load(path)
    except RubricateError:
        return
    assert [
        rubric.parse_label(rubric.format_label(parsed)) for parsed in rubric.parsed_labels
    ] == rubric.parsed_labels
    for item in rubric.items:
        with suppress(RubricateError):
            assert not rubric.for_item(item).items
    rubric.save(path, force=True)
    assert Rubric.load(path).model_dump() == rubric.model_dump()


def try_read_answers(reader, path):
    try:
        return list(reader(path))
    except RubricateError:
        return "rejected"


def assert_read_matches_stream(path, content):
    path.write_bytes(content)
    answers = try_read_answers(read_answers, path)
    assert try_read_answers(stream_answers, path) == answers
    if answers != "rejected":
        assert answers
        write_table(
            ({"id": answer.id, "text": answer.text, **answer.marks} for answer in answers),
            path.parent / "o.csv",
        )


HEADERS = [
    "id,text,score,rater1,rater2,attempt",
    "id,text,rater,score,codes,question",
    "name,id,attempt,1: Why?,2.0,score",
    "Surname,State,Started on,Question 1,Response 1,Q. 1 /2",
    "StartDate,EndDate,ResponseId,DistributionChannel,Q1,Q2",
    "Timestamp,Username,Total score,Why?,Why? [Score],Why? [Feedback]",
    "Timestamp,name,Q1,Q1 score,Score 2,How?",
    "Media Title,Excerpt Copy,Code: 1 Applied,Code: 2 Applied,Code: a Applied,Code: Score Weight",
]
cells = st.sampled_from(
    ["", "1", "2", "-", "oak", "true", "1 / 2", "Total", '{"ImportId":"QID1_TEXT"}']
)
byte_fragments = st.sampled_from(
    [b'"', b",", b"\t", b"\n", b"\r", b"\0", b"\xff\xfe", b"\\ud83c"]
) | st.binary(max_size=3)


@st.composite
def generate_text_files(draw):
    header = draw(st.sampled_from(HEADERS)).split(",")
    rows = draw(st.lists(st.lists(cells, min_size=6, max_size=6), max_size=4))
    suffix = draw(st.sampled_from([".csv", ".tsv", ".jsonl"]))
    if suffix == ".jsonl":
        lines = [json.dumps(dict(zip(header, row, strict=True))) for row in rows]
    else:
        lines = [("," if suffix == ".csv" else "\t").join(row) for row in [header, *rows]]
    content = "\n".join(lines).encode()
    return suffix, draw(st.just(content) | generate_corruptions(content, byte_fragments))


@settings(FUZZ_SETTINGS, max_examples=3 * FUZZ_SETTINGS.max_examples)
@given(generate_text_files())
def test_read_and_stream_agree_on_any_text_file(directory, text_file):
    suffix, content = text_file
    assert_read_matches_stream(directory / f"a{suffix}", content)


@pytest.fixture(scope="module", params=[".xlsx", ".parquet", ".docx"])
def valid_file(request, directory):
    path = directory / f"valid{request.param}"
    if request.param == ".docx":
        (document := Document()).add_paragraph("The oak\tgrew.")
        document.save(path)
    else:
        write_table([{"id": "007", "text": "oak", "score": 1.5}] * 3, path)
    return path


@FUZZ_SETTINGS
@given(data=st.data())
def test_corrupted_binary_file_is_read_or_rejected(directory, valid_file, data):
    content = valid_file.read_bytes()
    if zipfile.is_zipfile(valid_file) and data.draw(st.booleans()):
        source, buffer = zipfile.ZipFile(valid_file), io.BytesIO()
        names = [name for name in source.namelist() if "theme" not in name]
        corrupted_name = data.draw(
            st.sampled_from([name for name in names if "styles" not in name])
        )
        with zipfile.ZipFile(buffer, "w") as archive:
            for name in source.namelist():
                entry = b"<a/>" if "styles" in name else source.read(name)
                archive.writestr(
                    name,
                    data.draw(generate_corruptions(entry, byte_fragments))
                    if name == corrupted_name
                    else entry,
                )
        content = buffer.getvalue()
    else:
        offset = data.draw(st.integers(0, len(content) - 1))
        fragment = data.draw(byte_fragments)
        content = content[:offset] + fragment + content[offset + len(fragment) :]
    assert_read_matches_stream(directory / f"a{valid_file.suffix}", content)
