"""The built site in Chromium, opened from disk with the network disabled."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

PHONE_VIEWPORT = {"width": 375, "height": 700}


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium")
    assert executable, "these tests need `chromium` on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def page(browser, site_directory):
    """A tab at the home page. The test fails if a script or a request fails in it."""
    context = browser.new_context(offline=True, viewport={"width": 1400, "height": 900})
    page = context.new_page()
    errors = []
    page.on("pageerror", lambda error: errors.append(error.message))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.goto((site_directory / "index.html").as_uri())
    yield page
    context.close()
    assert not errors


def click_sidebar_link(page, name):
    page.locator(".sidebar-tree").get_by_role("link", name=name, exact=True).click()


def test_navigation_from_lesson_to_api_entry_to_source_line(page):
    click_sidebar_link(page, "3. Principal components")
    page.locator(".next-page").click()
    expect(page.locator("article h1")).to_contain_text("4. Backpropagation")
    page.locator("article").get_by_role("link", name="minispec.MLP", exact=True).click()
    page.get_by_text("[source]").first.click()
    expect(page.locator("article h1")).to_have_text("minispec/learn/estimators/committee.py")
    expect(page.locator(":target")).to_be_in_viewport()


def test_solution_is_collapsed_until_clicked(page):
    click_sidebar_link(page, "4. Backpropagation")
    solution = page.locator("details.solution").first
    expect(solution.locator("pre")).to_be_hidden()
    solution.locator("summary").click()
    expect(solution.locator("pre")).to_be_visible()


@pytest.mark.parametrize(
    ("query", "title"),
    [
        ("saliency", "11. What the network reads"),
        ("bogus", "Glossary"),
        ("read_spectrum", "minispec.read_spectrum"),
        ("ELODIE", "Bazarghan"),
    ],
)
def test_search_finds_and_opens_a_page(page, query, title):
    page.get_by_placeholder("Search").fill(query)
    page.keyboard.press("Enter")
    page.locator("#search-results").get_by_role("link", name=title).first.click()
    expect(page.locator("article")).to_contain_text(re.compile(query, re.IGNORECASE))


def test_equations_are_typeset_with_the_bundled_font(page):
    click_sidebar_link(page, "4. Backpropagation")
    fraction = page.locator(".equation", has_text="(B3)").locator("mfrac")
    expect(fraction).to_be_visible()
    numerator, denominator = (part.bounding_box() for part in fraction.locator("> *").all())
    assert numerator["y"] + numerator["height"] <= denominator["y"]
    fonts = page.evaluate("async () => [...await document.fonts.ready].map(font => font.status)")
    assert fonts == ["loaded"]


def test_algorithm_page_highlights_the_lines_of_each_equation(page):
    click_sidebar_link(page, "Backpropagation")
    section = page.locator("#the-backward-pass")
    expect(section.locator(".equation-tag")).to_have_text(["(B2)", "(B3)", "(B4)"])
    expect(section.locator(".listing strong")).to_have_text(
        ["NumPy", "Literal loop", "Property test"]
    )
    expect(section.locator(".listing").first.locator(".hll")).to_contain_text(["B3", "B4", "B2"])


def test_menu_opens_at_phone_width(page):
    page.set_viewport_size(PHONE_VIEWPORT)
    page.locator(".mobile-header .nav-overlay-icon").click()
    click_sidebar_link(page, "Glossary")
    expect(page.locator("article h1")).to_contain_text("Glossary")


def test_no_page_overflows_at_phone_width(page, site_directory):
    page.set_viewport_size(PHONE_VIEWPORT)
    # The source listings share one layout, so one of them represents all.
    paths = {*site_directory.rglob("*.html")} - {*site_directory.glob("source/**/*.html")}
    paths.add(site_directory / "source/minispec/learn/estimators/committee.py.html")
    overflowing_paths = []
    for path in sorted(paths):
        page.goto(path.as_uri())
        if page.locator(".content").evaluate("node => node.scrollWidth > node.clientWidth"):
            overflowing_paths.append(path)
    assert not overflowing_paths
