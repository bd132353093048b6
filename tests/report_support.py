"""Helpers that operate an open HTML report."""

from playwright.sync_api import expect


def open_section(page, section):
    page.locator("header a", has_text=section).click()
    expect(page.locator("header [aria-current]")).to_contain_text(section)


def get_sidebar_links(page):
    return page.locator("aside:visible a:visible")


def select_sidebar_item(page, name):
    page.locator("aside:visible").get_by_role("link", name=name, exact=True).click()
    expect(page.locator("h1")).to_have_text(name)
