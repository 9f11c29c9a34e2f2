"""The Student page in Chromium, on a phone's viewport."""

import pytest
from playwright.sync_api import expect
from support.browser import click_button, download_text, fill_textbox

PHONE_SIZE = {"width": 375, "height": 600}
MARKUP_TEXT = "$x$ is 2*3*4, a -> b <b>d</b> <!-- :smile: [link](x)  taller"
REVISED_TEXT = "The birch grew faster: 4 feet per year, while the oak grew only 2 feet per year."


@pytest.fixture(scope="module")
def base_url(start_app, model_directory):
    return start_app(model_directory, "--student")


def submit_answer(page, text, attempt_number):
    fill_textbox(page, "Your answer", text)
    click_button(page, "Get feedback")
    expect(page.get_by_role("heading", name=f"Feedback on try {attempt_number}")).to_be_visible()


def test_feedback_is_in_view_and_survives_reload_with_the_unsent_text(open_page, base_url, rubric):
    page = open_page(base_url, **PHONE_SIZE)
    submit_answer(page, MARKUP_TEXT, 1)
    message = page.locator(".st-key-feedback .text-note").first
    expect(message).to_be_in_viewport(ratio=0.99)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE_SIZE["width"]
    first_message = message.text_content()

    text_area = page.get_by_role("textbox", name="Your answer")
    text_area.fill("The birch, bec")
    page.reload()
    expect(text_area).to_have_value("The birch, bec")
    expect(message).to_have_text(first_message)
    submit_answer(page, REVISED_TEXT, 2)
    expect(page.get_by_text("Since your last try").first).to_be_visible()
    page.get_by_text("All your tries").click()
    assert page.locator(".text-answer").first.text_content() == MARKUP_TEXT

    notice = page.locator(".st-key-feedback").get_by_text("This feedback is automatic")
    expect(notice).to_have_css("opacity", "1")
    expect(notice).to_have_css("color", message.evaluate("node => getComputedStyle(node).color"))
    saved_copy = download_text(page, "Save a copy")
    for part in (rubric.question, MARKUP_TEXT, first_message, REVISED_TEXT, notice.text_content()):
        assert part in saved_copy


def test_answers_reach_no_other_tab_and_no_workspace_file(
    open_page, base_url, model_directory, rubric
):
    page = open_page(base_url, **PHONE_SIZE)
    submit_answer(page, "The oak, says Quimby.", 1)
    browser_data = page.content() + page.evaluate("JSON.stringify(sessionStorage)")
    assert "Quimby" in browser_data
    assert rubric.references[0][:40] not in browser_data
    assert not any(criterion.description in browser_data for criterion in rubric.criteria)

    other_tab = page.context.new_page()
    other_tab.goto(page.url)
    expect(other_tab.get_by_role("textbox", name="Your answer")).to_be_empty()
    assert "Quimby" not in other_tab.content()
    database_path = model_directory.with_name("model-workspace") / "workspace.sqlite"
    assert b"Quimby" not in database_path.read_bytes()

    page.on("dialog", lambda dialog: dialog.accept())
    click_button(page, "Clear my answers")
    page.wait_for_function("!JSON.stringify(sessionStorage).includes('Quimby')")
    expect(page.get_by_role("textbox", name="Your answer")).to_be_empty()
    fill_textbox(page, "Your answer", "x" * 10_001)
    click_button(page, "Get feedback")
    expect(page.get_by_role("alert")).to_contain_text("Shorten it to 10,000")


def test_student_mode_serves_no_staff_page_or_file(open_page, base_url):
    page = open_page(f"{base_url}/explore?project=1", **PHONE_SIZE)
    expect(page.get_by_role("heading", name="Practice with feedback")).to_be_attached()
    expect(page.get_by_role("link", name="Explore")).to_have_count(0)
    for path in ("manifest.json", "app/static/workspace.sqlite", "panel-1/panel.json"):
        body = page.request.get(f"{base_url}/{path}").text()
        assert not any(word in body for word in ("rubricate-model", "SQLite", "references"))
