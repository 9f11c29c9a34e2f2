"""User actions on the app's pages, for Playwright tests."""

from playwright.sync_api import expect


def wait_until_idle(page):
    page.wait_for_timeout(400)
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    assert page.get_by_test_id("stException").count() == 0


def navigate_to(page, name):
    page.get_by_role("link", name=name).click()
    wait_until_idle(page)


def select_section(page, name):
    page.get_by_test_id("stButtonGroup").get_by_text(name, exact=True).click()
    wait_until_idle(page)


def click_button(page, name):
    page.get_by_role("button", name=name).click()
    wait_until_idle(page)


def select_option(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option).first.click()
    wait_until_idle(page)


def fill_textbox(page, label, text):
    page.get_by_role("textbox", name=label).fill(text)
    page.get_by_role("textbox", name=label).blur()
    wait_until_idle(page)


def download_text(page, name):
    with page.expect_download() as download:
        page.get_by_role("button", name=name).click()
    return download.value.path().read_text(encoding="utf-8-sig")
