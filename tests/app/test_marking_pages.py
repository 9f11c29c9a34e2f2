"""Marking an exam in Chromium, from the upload to the export. The tests share one server."""

import csv
import io
import re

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
from support.exam import EXAM_RUBRIC, IDK_INDICES, create_exam_project
from support.polling import wait_until

from rubricate import Answer
from rubricate.app.workspace import Workspace, messages

MARKUP_TEXT = "$x$ is 2*3*4 <b>d</b> <img src=x> :smile: [link](x)"


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("workspace"))


@pytest.fixture(scope="module")
def base_url(start_app, workspace, tiny_encoder):
    return start_app(workspace.directory, "--encoder", tiny_encoder)


@pytest.fixture
def project(workspace, exam_model_directory):
    return create_exam_project(workspace, exam_model_directory)


@pytest.fixture
def open_project_page(open_page, base_url):
    def open_project_page(project, url_path, **viewport):
        page = open_page(f"{base_url}/{url_path}?project={project.id}", **viewport)
        expect(page.get_by_role("heading", level=1)).to_be_visible()
        wait_until_idle(page)
        return page

    return open_project_page


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    wait_until_idle(page)


def get_card_index(page):
    return int(page.locator(".card").get_attribute("data-index"))


def get_mark_input(page):
    return page.get_by_label("Your mark")


def choose_answer(page, text):
    select_option(page, "Answer", text)
    expect(page.locator(".student-answer")).to_contain_text(text)


def fill_number(page, label, value):
    page.get_by_role("spinbutton", name=label).first.fill(value)
    page.keyboard.press("Enter")
    wait_until_idle(page)


def test_keys_tick_save_accept_and_undo_and_nothing_is_preselected(open_project_page, project):
    page = open_project_page(project, "mark")
    first_index = get_card_index(page)
    expect(page.get_by_text("The grader suggests")).to_be_visible()
    expect(get_mark_input(page)).to_have_value("")
    press_keys(page, "Enter")
    expect(page.get_by_text("Give a mark first")).to_be_visible()
    assert project.annotations.get_labels() == {}

    press_keys(page, "1", "Shift+Digit2")
    draft_key = f"marking/draft/{first_index}/"
    wait_until(lambda: (project.state.get_value(draft_key) or {}).get("label") == "3.5")
    page.reload()
    expect(get_mark_input(page)).to_have_value("3.5")
    # The second Enter arrives before the next answer, and must not mark it.
    press_keys(page, "Enter", "Enter")
    expect(page.get_by_role("status").filter(has_text="Saved the mark 3.5 / 5")).to_be_visible()
    assert project.annotations.get_ticks()[first_index].credits == {"water": 1, "light": 0.5}

    second_index = get_card_index(page)
    press_keys(page, "a")
    suggested_label = project.get_entries()[second_index].grade.label
    expect(page.get_by_text(f"Saved the mark {suggested_label} / 5")).to_be_visible()
    assert project.annotations.get_labels()[second_index] == suggested_label
    press_keys(page, "u")
    expect(
        page.get_by_text(re.compile(rf"Undid the mark {suggested_label} / 5 .* q1"))
    ).to_be_visible()
    assert get_card_index(page) == second_index

    press_keys(page, "m", "9", "Enter")
    expect(page.get_by_text("is not a number from 0 to 5")).to_be_visible()
    press_keys(page, "m", "1", ",", "3", "Enter")
    expect(page.get_by_text("Saved the mark 1.3 / 5")).to_be_visible()
    assert project.annotations.get_labels()[second_index] == "1.3"


def test_equal_answers_to_different_questions_keep_their_own_marks_and_feedback(
    open_project_page, project
):
    page = open_project_page(project, "mark")
    select_option(page, "Question", "q2")
    choose_answer(page, "idk")
    expect(page.locator(".question")).to_have_text(EXAM_RUBRIC.items["q2"].question)
    press_keys(page, "f", "Enter")
    expect(page.get_by_text("Saved the mark 2 / 2 for s1 on q2")).to_be_visible()
    assert project.annotations.get_labels() == {IDK_INDICES[1]: "2"}

    navigate_to(page, "Students")
    for position, text in enumerate(["First note", "Second note"]):
        page.get_by_role("textbox", name="Feedback").nth(position).fill(text)
        page.get_by_role("textbox", name="Feedback").nth(position).blur()
        wait_until_idle(page)
    page.reload()
    expect(page.get_by_role("textbox", name="Feedback").nth(1)).to_have_value("Second note")
    saved_texts = {i: message.text for i, message in project.annotations.get_messages().items()}
    assert saved_texts == {IDK_INDICES[0]: "First note", IDK_INDICES[1]: "Second note"}


def test_unticking_a_similar_answer_keeps_the_mark_on_a_phone(open_project_page, project):
    page = open_project_page(project, "mark", width=375, height=700)
    choose_answer(page, "It needs water.")
    page.get_by_role("checkbox", name="The plant takes in water").check()
    page.locator(".similar").get_by_role("checkbox", name="s4").uncheck()
    wait_until_idle(page)
    expect(get_mark_input(page)).to_have_value("2")
    click_button(page, "Save for 2 answers")
    expect(page.get_by_text("Saved the mark 2 / 5 for 2 answers")).to_be_visible()
    labels = project.annotations.get_labels()
    assert {project.answers[i].id: label for i, label in labels.items()} == {"s2": "2", "s3": "2"}
    assert page.locator(".card").evaluate("card => card.scrollWidth") <= 375


def test_rubric_edits_apply_at_once_and_recompute_ticked_marks(open_project_page, project):
    project.assign_label([2], "2", {"water": 1})
    page = open_project_page(project, "rubric")
    click_button(page, "Add a misconception")
    click_button(page, "Add a criterion")
    fill_textbox(page, "Criterion 3", "It makes sugar")
    page.get_by_text("Examples, hint and removal").nth(2).click()
    page.get_by_role("textbox", name="Examples").fill("a|b")
    page.get_by_role("textbox", name="Examples").blur()
    wait_until_idle(page)
    fill_number(page, re.compile("^Points"), "1.5")
    expect(page.get_by_text("Recomputed 1 mark")).to_be_visible()
    assert project.annotations.get_labels() == {2: "1.5"}
    criterion = project.item_rubrics["q1"].criteria[2]
    assert (criterion.description, criterion.examples) == ("It makes sugar", ("a", "b"))

    fill_textbox(page, "Criterion 1", "")
    page.reload()
    expect(page.get_by_text("Criterion 1 has no description")).to_be_visible()
    click_button(page, "Undo")
    click_button(page, "Undo")
    expect(page.get_by_text("Undid the last change to the rubric (q1)")).to_be_visible()
    assert project.annotations.get_labels() == {2: "2"}
    assert "It makes sugar" in download_text(page, "Download the rubric")


def test_training_uses_the_edit_on_screen_and_a_reused_grader_can_be_restored(
    open_project_page, project
):
    reused_path = project.model_path
    page = open_project_page(project, "rubric")
    expect(page.get_by_role("button", name="Train again")).to_be_disabled()
    page.get_by_text("Replace it by a grader").click()
    wait_until_idle(page)
    # The field still has the focus when Train is clicked.
    page.get_by_role("textbox", name="Criterion 1").fill("The roots absorb water")
    page.get_by_role("button", name="Train again").click()
    expect(page.get_by_role("button", name="Restore the reused grader")).to_be_visible()
    assert project.trained_rubrics["q1"].criteria[0].description == "The roots absorb water"
    click_button(page, "Restore the reused grader")
    expect(page.get_by_text("reuses a grader")).to_be_visible()
    assert project.model_path == reused_path


def test_upload_survives_a_page_change_and_is_marked_refitted_renamed_and_deleted(
    open_page, base_url, workspace, tmp_path
):
    texts = [MARKUP_TEXT, "water", "light", "soil", "air and water", "the sun", "worms", "heat"]
    with (tmp_path / "quiz.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["id", "text"], *((f"p{i}", t) for i, t in enumerate(texts))])
    EXAM_RUBRIC.items["q1"].save(tmp_path / "rubric.yaml")
    page = open_page(f"{base_url}/start")
    page.locator("input[type=file]").set_input_files(tmp_path / "quiz.csv")
    fill_textbox(page, "Project name", "Week 1")
    navigate_to(page, "Peer")
    page.goto(f"{base_url}/start")
    expect(page.get_by_text("8 answers: 0 marked")).to_be_visible()
    click_button(page, "Create the project")
    click_button(page, "Train")
    expect(page.locator(".text-error")).to_contain_text("reference answer")
    expect(page.locator(".text-error")).not_to_contain_text("--")
    # The error takes the position of the training stage, which must clear the fixed header.
    header = page.get_by_test_id("stHeader").bounding_box()
    assert page.locator(".text-error").bounding_box()["y"] >= header["y"] + header["height"]
    page.locator("input[type=file]").set_input_files(tmp_path / "rubric.yaml")
    expect(page.get_by_text("Imported the rubric of 1 question")).to_be_visible()
    click_button(page, "Train")
    click_button(page, "Go on to Mark")
    project = workspace.get_trained_project("Week 1")

    choose_answer(page, MARKUP_TEXT)
    for marked_count, key in enumerate("01212", 1):
        press_keys(page, key, "Enter")
        expect(page.get_by_text(f"{marked_count} of 8 marked")).to_be_visible()
    index = get_card_index(page)
    press_keys(page, "1")
    expect(page.get_by_text("Learning from your marks")).to_have_count(0)
    assert project.revision == 2
    assert (get_card_index(page), get_mark_input(page).input_value()) == (index, "2")

    navigate_to(page, "Overview")
    expect(page.get_by_text("5 of 8 answers marked")).to_be_visible()
    page.get_by_text("Rename or delete").click()
    fill_textbox(page, "Project name", "Week 2")
    expect(page.get_by_text("Week 2: 8 students")).to_be_visible()
    page.get_by_text("This cannot be undone").click()
    click_button(page, "Delete the project")
    expect(page.get_by_role("heading", name="Start")).to_be_visible()
    assert project.id not in workspace.get_project_names()


def test_feedback_follows_the_mark_and_every_student_gets_a_page(open_project_page, project):
    project.assign_label([0], "0", {})
    messages.approve_unflagged_drafts(project)
    old_draft = messages.get_drafts(project, [0])[0].message
    project.assign_label([0], "5", {"water": 1, "light": 1})
    new_draft = messages.get_drafts(project, [0])[0].message
    assert new_draft != old_draft
    page = open_project_page(project, "students")
    editor = page.get_by_role("textbox", name="Feedback").first
    expect(editor).to_have_value(new_draft)

    editor.fill(" ")
    page.get_by_role("button", name="Approve", exact=True).first.click()
    expect(page.get_by_text("The feedback is empty")).to_be_visible()
    page.get_by_role("button", name="Redraft").first.click()
    expect(editor).to_have_value(new_draft)
    editor.fill("Well done.")
    page.get_by_role("button", name="Approve", exact=True).first.click()
    expect(page.get_by_role("button", name="Approved")).to_have_count(1)

    navigate_to(page, "Export")
    expect(page.get_by_text("There is no approved feedback for")).to_be_visible()
    html = download_text(page, "Download a page for each student")
    assert set(re.findall(r"Feedback for (s\d)", html)) == {a.id for a in project.answers}
    assert "Well done." in html
    assert "5 out of 5" in html


def test_comment_reaches_every_answer_with_the_diagnosis_and_the_summary_counts_it(
    open_project_page, project
):
    indices = [i for i, answer in enumerate(project.answers) if answer.text == "It needs water."]
    project.assign_label(indices, "2", {"water": 1})
    page = open_project_page(project, "comments")
    diagnosis = page.get_by_test_id("stHorizontalBlock").filter(
        has_text="For example: It needs water."
    )
    diagnosis.get_by_role("textbox", name="New comment").fill("Think about the sun.")
    diagnosis.get_by_role("button", name="Save, and add to").click()
    expect(page.get_by_role("textbox", name="Comment", exact=True)).to_have_value(
        "Think about the sun."
    )
    assert [comment.text for comment in project.item_rubrics["q1"].comments] == [
        "Think about the sun."
    ]
    saved_messages = messages.get_saved_messages(project)
    assert all(saved_messages[i].text.endswith("Think about the sun.") for i in indices)
    navigate_to(page, "Summary")
    expect(page.get_by_text("Missing: Light provides the energy")).to_be_visible()


def test_level_points_survive_a_page_change_and_reach_canvas(
    open_project_page, workspace, rubric, model_directory
):
    answers = [Answer("4100", "The birch grew faster."), Answer("5200", "=1+1")]
    project = workspace.create_project("Levels", answers, rubric, model_path=str(model_directory))
    project.grade_answers()
    page = open_project_page(project, "mark")
    select_section(page, "Spot check")
    click_button(page, "Draw up to")
    expect(page.locator(".student-answer")).to_be_visible()
    expect(page.get_by_text("The grader suggests")).to_have_count(0)
    for checked_count in (1, 2):
        page.get_by_role("radio", name=re.compile("^2 ·")).check()
        press_keys(page, "Enter")
        expect(page.get_by_text(f"of {checked_count} random answers")).to_be_visible()
    navigate_to(page, "Export")
    fill_number(page, "Level 2", "10")
    navigate_to(page, "Students")
    navigate_to(page, "Export")
    *_, last_row = csv.reader(io.StringIO(download_text(page, "Download for Canvas")))
    assert float(last_row[-1]) == 10
    assert "'=1+1" in download_text(page, "Download CSV")
