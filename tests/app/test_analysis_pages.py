"""The Audit, Explore and Peer pages in Chromium. They share one server."""

import csv
import io
import json
import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import expect
from support.browser import (
    click_button,
    download_text,
    fill_textbox,
    navigate_to,
    select_option,
    select_section,
    wait_until_idle,
)

from rubricate import Grader, Rubric, read_answers
from rubricate.app.workspace import Workspace
from rubricate.platform.example_data import EXAMPLE_DIRECTORY
from rubricate.platform.io.readers import read_table
from rubricate.platform.io.writers import write_table

MARKUP_TEXT = "$x$ is 2*3*4, a -> b <b>d</b> <!-- :smile: [link](x)  taller"


@pytest.fixture(scope="module")
def workspace(tmp_path_factory, model_directory):
    workspace = Workspace(tmp_path_factory.mktemp("workspace"))
    shutil.copytree(model_directory, workspace.directory / "shared-model")
    return workspace


@pytest.fixture(scope="module")
def base_url(start_app, workspace):
    return start_app(workspace.directory)


@pytest.fixture(scope="module")
def create_project(workspace, rubric, tmp_path_factory):
    """Create a project of the shared grader's training answers, with a `school` column."""
    path = tmp_path_factory.mktemp("upload") / "answers.csv"
    with (EXAMPLE_DIRECTORY / "answers.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))[:64]
    write_table([row | {"school": ("North", "South")[i % 2]} for i, row in enumerate(rows)], path)

    def create_project(name):
        project = workspace.create_project(
            name,
            read_answers(path),
            rubric,
            model_path="shared-model",
            source_table=read_table(path, lambda column: column == "text"),
        )
        project.grade_answers()
        return project

    return create_project


def reload_page(page):
    page.reload()
    expect(page.get_by_role("heading").first).to_be_visible()
    wait_until_idle(page)


def edit_first_criterion(project, **changes):
    first, *others = project.rubric.criteria
    project.set_rubric(
        project.rubric.with_changes(criteria=[first.model_copy(update=changes), *others])
    )


def test_evaluation_uses_chosen_columns_and_expires_after_a_mark(
    open_page, base_url, create_project
):
    project = create_project("Evaluation")
    url = f"{base_url}/audit?project={project.id}"
    page = open_page(url)
    select_option(page, "Group columns", "school")
    page.keyboard.press("Escape")
    select_option(page, "Student column", "The answer's id")
    click_button(page, "Evaluate the grader")
    assert "North" in download_text(page, "Download the evaluation")

    page = open_page(url)
    assert "North" in json.dumps(json.loads(download_text(page, "Download as JSON"))["fairness"])
    project.annotations.add_label([0], "1C")
    reload_page(page)
    expect(page.get_by_text("out of date. Changed: marks.")).to_be_visible()
    expect(page.get_by_role("button", name="Download")).to_have_count(0)
    expect(page.locator("iframe")).to_have_count(0)


def test_audit_shows_level_changes_and_expires_after_a_rubric_edit(
    open_page, base_url, create_project, rubric
):
    project = create_project("Levels")
    *levels, top_level = rubric.levels
    top_level = top_level.model_copy(update={"description": "Compares two rates"})
    project.set_rubric(rubric.with_changes(levels=[*levels, top_level, "4"]))
    page = open_page(f"{base_url}/audit?project={project.id}")
    select_section(page, "Rubric")
    click_button(page, "Audit the rubric")
    expect(page.get_by_role("row", name="Level 3")).to_contain_text("Compares two rates")
    expect(page.get_by_role("row", name="Level 4")).to_contain_text("(absent)")
    expect(page.get_by_text("marked 3: that mark was redefined")).to_be_visible()
    edit_first_criterion(project, description="Names a tree")
    reload_page(page)
    expect(page.get_by_text("out of date. Changed: rubric")).to_be_visible()
    expect(page.get_by_role("button", name="Download")).to_have_count(0)


def test_corrections_keep_the_page_follow_the_description_and_can_be_undone(
    open_page, base_url, create_project
):
    project = create_project("Corrections")
    page = open_page(f"{base_url}/audit?project={project.id}")
    select_section(page, "Matches")
    select_section(page, "Not found in")
    page_input = page.get_by_role("spinbutton", name="Page")
    page_input.fill("2")
    page_input.press("Enter")
    wait_until_idle(page)
    texts = page.locator(".text-answer").all_text_contents()
    page.get_by_role("button", name="It does say this").first.click()
    expect(page.get_by_text("Corrected: it does say this")).to_be_visible()
    expect(page_input).to_have_value("2")
    assert page.locator(".text-answer").all_text_contents() == texts

    select_section(page, "Corrections")
    expect(page.locator(".text-answer")).to_have_text(texts[:1])
    original_id = project.rubric.criteria[0].id
    edit_first_criterion(project, id="renamed")
    reload_page(page)
    expect(page.get_by_text("takes 1 correction as fact")).to_be_visible()
    edit_first_criterion(project, id=original_id, description="Mentions the weather")
    reload_page(page)
    expect(page.get_by_text("takes 0 corrections as fact")).to_be_visible()
    click_button(page, "Apply to the new wording")
    expect(page.get_by_text("takes 1 correction as fact")).to_be_visible()
    click_button(page, "Undo")
    expect(page.get_by_text("There are no corrections")).to_be_visible()


def test_explore_keeps_edits_and_renders_each_section(open_page, base_url, create_project):
    project = create_project("Edits")
    url = f"{base_url}/explore?project={project.id}"
    page = open_page(url)
    first_answer, second_answer = project.answers[:2]
    expect(page.locator(".text-note")).to_contain_text("Held-out grade")
    fill_textbox(page, "Edit the answer", MARKUP_TEXT)
    expect(page.get_by_text("Before your edit")).to_contain_text("points")
    select_option(page, "Answer (", f"{second_answer.id} ·")
    fill_textbox(page, "Edit the answer", "The birch grew faster, because 12 / 4 = 5.")
    page = open_page(url)
    expect(page.get_by_role("row", name="Arithmetic error")).to_contain_text("12 / 4 = 5")
    select_option(page, "Answer (", f"{first_answer.id} ·")
    assert page.locator(".answer").text_content() == MARKUP_TEXT
    click_button(page, "Restore the student's text")
    expect(page.locator(".answer")).to_have_text(first_answer.text)
    for name, expected_text in [
        ("How it adds up", "Baseline"),
        ("Features", "SHAP values"),
        ("Contrast", "rather than"),
        ("Precedents", "Marked answer"),
        ("Methods", "Masking one word at a time"),
    ]:
        select_section(page, name)
        expect(page.get_by_text(expected_text).first).to_be_visible()
    select_section(page, "Verification")
    fill_textbox(page, "With the words", "taller")
    expect(page.locator(".answer")).to_contain_text("taller")
    fill_textbox(page, "With the words", "")
    select_section(page, "Map")
    opened_text = page.locator(".answer").text_content()
    points = page.get_by_test_id("stVegaLiteChart").locator(".role-mark path")
    expect(points.first).to_be_visible()
    # Points can overlap, and a click is lost while the chart resizes.
    for point in reversed(points.all()):
        point.click(force=True)
        wait_until_idle(page)
        if page.locator(".answer").text_content() != opened_text:
            break
    expect(page.locator(".answer")).not_to_have_text(opened_text)
    select_section(page, "Typical phrases")
    click_button(page, "Find the typical phrases")
    expect(page.get_by_role("heading", name="Label 1A")).to_be_visible()


def test_two_graders_are_compared_held_out_and_warn_of_another_question(
    open_page, base_url, create_project, workspace, tiny_encoder
):
    create_project("Same grader")
    project = create_project("Comparison")
    entries = project.get_entries()
    held_out_count = sum(not entry.is_misgraded for entry in entries)
    fitted_count = sum(not replace(entry, oof_grade=None).is_misgraded for entry in entries)
    assert held_out_count != fitted_count
    other_rubric = Rubric(question="Why is the sky blue?", references=["Scattering"], max_points=2)
    Grader.train([], other_rubric, encoder=tiny_encoder).save(workspace.directory / "sky-model")
    workspace.create_project("Sky", [], other_rubric, model_path="sky-model")

    page = open_page(f"{base_url}/explore?project={project.id}")
    select_section(page, "Two graders")
    expect(page.get_by_text("trained on a different question")).to_contain_text("sky blue")
    expect(page.get_by_text("different scales")).to_be_visible()
    expect(page.locator(".answer")).to_have_count(2)
    select_option(page, "Compare with", "Same grader")
    summary = page.get_by_text("They differ on 0 of")
    expect(summary).to_contain_text(f"this grader matches {held_out_count} ")
    expect(summary).to_contain_text(f"the other {held_out_count} ")
    expect(page.get_by_text("different question")).to_have_count(0)


def test_peer_page_draws_new_bundles_keeps_uploads_and_reads_follow_ups(
    open_page, base_url, tmp_path
):
    def upload_rows(label, rows):
        write_table(rows, tmp_path / "upload.csv")
        uploader = page.get_by_test_id("stFileUploader").filter(has_text=label)
        uploader.locator("input").set_input_files(tmp_path / "upload.csv")
        wait_until_idle(page)

    def download_rows(name):
        return list(csv.DictReader(io.StringIO(download_text(page, f"Download {name}.csv"))))

    page = open_page(f"{base_url}/peer")
    upload_rows("Roster", [{"id": f"s{number:02}"} for number in range(12)])
    first_bundles = download_rows("bundles")
    click_button(page, "Draw new bundles")
    bundles = download_rows("bundles")
    assert bundles != first_bundles
    reload_page(page)
    assert download_rows("bundles") == bundles
    select_option(page, "Random draw", "Draw 1")
    assert download_rows("bundles") == first_bundles

    select_section(page, "Rank")
    bundles.sort(key=lambda row: (row["grader"], row["submission"]))
    upload_rows("Reviews", [row | {"rank": index % 6 + 1} for index, row in enumerate(bundles)])
    expect(page.get_by_role("heading", name="rank 1 is best")).to_be_visible()
    expect(page.get_by_text("the worst plausible rank").first).to_be_visible()
    pairs = download_rows("comparisons")
    navigate_to(page, "Start")
    navigate_to(page, "Peer")
    upload_rows("Follow-up", [pair | {"better": "first"} for pair in pairs])
    expect(page.get_by_text(f"has replies to {len(pairs)} of")).to_be_visible()
    review_count = sum(int(row["reviews"]) for row in download_rows("ranking"))
    assert review_count == len(bundles) + 2 * len(pairs)
