import pytest
from typer.testing import CliRunner

from rubricate import Rubric
from rubricate.app.cli.main import cli
from rubricate.platform.errors import RubricateError
from rubricate.platform.example_data import EXAM_DIRECTORY, EXAMPLE_DIRECTORY

CANVAS_HEADER = "Rubric Name,Criteria Name,Criteria Description,Criteria Enable Range" + (
    ",Rating Name,Rating Description,Rating Points" * 3
)


@pytest.fixture
def load_table(tmp_path):
    def load(content):
        (tmp_path / "rubric.csv").write_text(content, encoding="utf-8")
        return Rubric.load(tmp_path / "rubric.csv")

    return load


@pytest.mark.parametrize("suffix", [".yaml", ".csv", ".tsv", ".xlsx"])
def test_saved_rubric_loads_unchanged(tmp_path, suffix):
    unusual = Rubric(
        levels=["-1", "0", "1"],
        continuous=True,
        comments=[{"text": "Check the sign.", "missing": ["total"]}],
        items={
            "007": {"question": "=1+1?", "references": ["a", "b\nc"], "max_points": 2.5},
            "empty": {},
            "q3": {"criteria": [{"id": "total", "description": "Total", "examples": ["|x|", "é"]}]},
        },
    )
    examples = [Rubric.load(path / "rubric.yaml") for path in (EXAM_DIRECTORY, EXAMPLE_DIRECTORY)]
    for rubric in (unusual, *examples):
        rubric.save(tmp_path / f"rubric{suffix}")
        assert Rubric.load(tmp_path / f"rubric{suffix}") == rubric


def test_load_reads_spreadsheet_with_teachers_headings(load_table):
    rubric = load_table(
        "Midterm marking scheme;;;;;\n"
        "Q #;Question;Model answer;Marking point;Marks;Examples\n"
        "1;How long?;10 s;The mean is 10 s;2,5 marks;ten seconds|P(a|b)\n"
        ";;;The mean is 10 s exactly;1;\n"
        ";;;Uses minutes;−1;\n"
        "2;Why?;Heat rises.;;4;\n"
        "Total;;;;7,5;\n"
    )
    first, second = rubric.items.values()
    assert first.concept_points == {"mean_10_s": 2.5, "mean_10_s_2": 1, "uses_minutes": -1}
    assert first.criteria[0].examples == ("ten seconds", "P(a|b)")
    assert (first.question, first.max_points) == ("How long?", 3.5)
    assert (second.references, second.max_points, second.criteria) == (("Heat rises.",), 4, ())


def test_load_reads_spreadsheets_without_item_column(load_table):
    single = load_table("Criterion,Description,Max points\nRate,Per year,2\nUnits,In feet,2\n")
    assert single.concept_points == {"rate": 2, "units": 2}
    numbered = load_table("Question,Answer,Points\nQ1,Paris,1\nQ2,Rome,2\n")
    assert numbered.items["Q2"] == Rubric(references=["Rome"], max_points=2)


def test_load_reads_canvas_rubrics_with_short_rows(load_table):
    rows = [
        'Trees,Rate,Compares growth<br/>per year,false,Full,,"2,5",Part,,1,None,,0',
        "Trees,Units,,true,No,Has none,0,Yes,Gives feet,1",
    ]
    rubric = load_table("\n".join([CANVAS_HEADER, *rows]))
    assert (rubric.max_points, rubric.concept_points) == (3.5, {"rate": 2.5, "units": 1})
    assert rubric.criteria[0].description.split() == ["Compares", "growth", "per", "year"]
    assert rubric.criteria[1].description == "Units: Gives feet"
    several = load_table("\n".join([CANVAS_HEADER, *rows, "Rocks,Type,Igneous,false,Yes,Right,4"]))
    assert (several.items["Trees"], several.items["Rocks"].max_points) == (rubric, 4)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("description,points\nRate,two\n", "row 2: 'two' under 'points' is not a number"),
        ("description,points\nRate,1-2\n", "row 2: '1-2' under 'points' is not a number"),
        ("description,points\nRate,(1)\n", "row 2: .* is not a number"),
        ("Name,ID,ItemID,Why?,Score\nAnn,4,7,Because,1\n", "not a rubric"),
        ("id,description,points\nrate,,1\n", "row 2: the criterion has no description"),
        ("item,max_points,description\n1,4,A\n1,5,B\n", "row 3: max_points is '5.0'"),
        ("type,description\nbonus,A\n", "row 2: unknown type 'bonus'"),
        ("description,points,marks\nA,1,2\n", "'points' and 'marks'"),
        ("description,points\n", "no criteria"),
        ("id,question,answer,score\ns1,Why?,Because,1\n", "not a rubric.*rubricate rubric"),
        (f"{CANVAS_HEADER}\nTrees,Rate,,false,,,,,,,,,\n", "row 2 has no Rating Points"),
    ],
)
def test_load_rejects_invalid_table(load_table, content, message):
    with pytest.raises(RubricateError, match=message):
        load_table(content)


def test_rubric_command_derives_criteria_from_answers(tmp_path):
    source, output = tmp_path / "answers.csv", tmp_path / "rubric.xlsx"
    source.write_text(
        "id,item,question,reference,Out of,answer\n"
        "s1,q1,Name two noble gases.,helium and neon,4,neon\n"
        "s1,q2,Name one metal.,iron | tin,1,tin\n"
    )
    result = CliRunner().invoke(cli, ["rubric", str(source), "--out", str(output)])
    assert "2 items" in result.output and "out of 5 points" in " ".join(result.output.split())
    first, second = Rubric.load(output).items.values()
    assert first.concept_points == {"key_point_1": 2, "key_point_2": 2}
    assert second.references == ("iron", "tin")

    converted = tmp_path / "rubric.yaml"
    CliRunner().invoke(cli, ["rubric", str(output), "--out", str(converted)])
    assert Rubric.load(converted) == Rubric.load(output)
