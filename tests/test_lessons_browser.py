"""The lessons in Chromium: as a student, on a projector, and on a phone. Marking and Back in Firefox too."""

import json
import os
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from theorycheck.engine.results import Record, Result
from theorycheck.lessons import LESSONS
from theorycheck.report import answers, html

browsers = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("browsers.py"))))
time_limit = browsers.time_limit
pytestmark = pytest.mark.skipif(not browsers.CHROMIUM and "CI" not in os.environ, reason="no Chromium")

MARKS = runpy.run_path(str(Path(__file__).with_name("test_answers.py")))["MARKS"]
OLD = Path(__file__).with_name("fixtures") / "results-format-1.json"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=browsers.CHROMIUM, args=browsers.QUIET)


@pytest.fixture(scope="module")
def lessons():
    return {lesson.name: lesson.worked() for lesson in LESSONS}


@pytest.fixture(scope="module")
def report(lessons, tmp_path_factory):
    record = Record(results=[Result(id="pg.npg-rate", verdict="held")], lessons=list(lessons.values()))
    file = tmp_path_factory.mktemp("lessons") / "index.html"
    file.write_text(html.page(record), encoding="utf-8")
    return file.as_uri()


@pytest.fixture
def page(browser):
    """A tab that may raise no error."""
    tab, errors = browser.new_page(offline=True, viewport={"width": 1280, "height": 800}), []
    tab.set_default_timeout(1000 * browsers.PATIENCE)
    tab.on("pageerror", lambda error: errors.append(error))
    yield tab
    tab.close()
    assert not errors


def state(page):
    """What the open lesson's controls say, and what it shows."""
    lesson = page.locator(".lesson.current")
    controls = lesson.locator("input").evaluate_all(
        "all => all.filter(x => x.type != 'radio' || x.checked).map(x => x.value)"
    )
    return controls, lesson.locator(
        ":is(.reply, .run, .sliders b, .frame > p, output):visible"
    ).all_inner_texts()


def test_a_lesson_can_be_worked_through(page, report, lessons):
    page.goto(report + "#lesson-gradients")
    lesson = page.locator(".lesson.current")
    assert lesson.locator(".reply:visible, .broken:visible").count() == 0
    lesson.get_by_label("Ten times as many steps").click()
    assert lesson.locator(".reply:visible").inner_text().startswith("✗ Not quite. That is plain PG")
    page.keyboard.press("ArrowDown")
    assert lesson.locator(".reply:visible").inner_text().startswith("✓ Yes.")
    page.keyboard.press("ArrowDown")
    assert lesson.locator(".reply:visible").inner_text().startswith("✗ Not quite. Only a probability")

    lesson.get_by_label("Drop “the step is the natural one”").click()
    broken = lesson.locator(".broken:visible").first.inner_text()
    assert broken.startswith("2") and "Step 2 breaks first" in lesson.inner_text()
    assert "not the update that was solved" in broken and "Solve the update" not in broken

    lesson.get_by_role("slider", name="first probability of the best").press("ArrowRight")
    lesson.get_by_role("slider", name="entropy τ").press("End")
    assert lesson.locator(".sliders b").all_inner_texts() == ["0.1", "0.5"]
    says = lessons["gradients"]["figure"]["frames"][1 * 3 + 2]["says"]
    assert lesson.locator(".frame:visible > p").inner_text() == says

    answer, reply = lesson.get_by_label("Your answer"), lesson.locator(".exercise output")
    for typed, verdict in [("7/8", "wrong"), ("", "unread"), ("0.9", "rounded"), ("88,1 %", "right")]:
        answer.fill(typed)
        answer.press("Enter")
        assert reply.inner_text() == answers.REPLIES[verdict]
    answer.press("Backspace")
    assert reply.inner_text() == ""


def test_the_page_marks_as_the_terminal_does(page, report):
    page.goto(report)
    marks = page.locator("#lessons").evaluate(
        "(x, all) => all.map(([typed, answer]) => mark(typed, answer, JSON.parse(x.dataset.spellings)))",
        MARKS,
    )
    assert [(*case[:2], verdict) for case, verdict in zip(MARKS, marks, strict=True)] == MARKS


def test_controls_and_content_come_back_together(page, report):
    page.goto(report + "#lesson-gradients")
    fresh, lesson = state(page), page.locator(".lesson.current")
    lesson.get_by_label("It never recovers").click()
    lesson.get_by_label("Drop “rewards are at most 1”").click()
    lesson.get_by_role("slider", name="entropy τ").press("End")
    lesson.get_by_label("Your answer").fill("1/(1 + e^-2)")
    lesson.get_by_role("button", name="Check").click()
    worked, link = state(page), page.url
    assert worked[0] == ["3", "bounded-rewards", "", "0", "2", "1/(1 + e^-2)"] and worked[1][-1] == "✓ Right."

    page.reload()
    assert state(page) == worked
    page.goto("about:blank")
    page.go_back()
    assert state(page) == worked
    for name in ("pg.npg-rate", "Next:", "The report"):
        lesson.get_by_role("link", name=name).click()
        assert not page.locator("#lesson-gradients > .body").is_visible()
        page.go_back()
        assert state(page) == worked
    page.goto(report + "#lesson-gradients?guess=9&drop1=luck&slider1=x&slider2=-4")
    assert state(page) == fresh
    page.goto(link)
    assert state(page) == worked


@pytest.mark.skipif(not browsers.FIREFOX and "CI" not in os.environ, reason="no Firefox")
def test_firefox_marks_alike_and_restores_the_controls(report, tmp_path):
    shown = """[...document.querySelectorAll(".current .run:not([hidden]) .broken, .current :checked")]
        .map(x => x.value || x.className)"""
    with browsers.firefox(tmp_path) as tab:
        tab.open(report + "#lesson-optimism")
        spellings = json.dumps(answers.SPELLINGS)
        marks = tab.value(f"{json.dumps(MARKS)}.map(([typed, answer]) => mark(typed, answer, {spellings}))")
        assert marks == [verdict for *_, verdict in MARKS]
        tab.click(".current [value=bonus]")
        tab.reload()
        assert tab.value(shown) == ["bonus", "broken"]
        tab.click(".current .turn a")
        assert tab.value(shown) == []
        tab.value("history.back()")
        assert browsers.eventually(lambda: tab.value(shown), bool) == ["bonus", "broken"]


def test_a_lesson_opens_alone_and_large_and_leads_back(page, report):
    page.goto(report + "#lesson-optimism?drop1=bonus")
    assert page.locator(":is(header, footer, nav, .tools, .claim, .lesson):visible").count() == 1
    assert 0 <= page.locator(".lesson.current .title").bounding_box()["y"] < 60
    why = page.locator(".why:visible").first
    assert why.evaluate("x => parseFloat(getComputedStyle(x).fontSize)") >= 20
    assert page.locator(".proof:visible").bounding_box()["height"] < 800
    assert page.locator(".diagram:visible").count() == 2
    page.get_by_role("link", name="The report").click()
    assert page.locator(".lesson:visible").count() == len(LESSONS) and page.locator("header").is_visible()


def test_every_control_has_a_name(page, report, lessons):
    for name in lessons:
        page.goto(f"{report}#lesson-{name}")
        lesson = page.locator(".lesson.current")
        named = re.findall(r'- \'?(?:radio|slider|textbox|button) "\S', lesson.aria_snapshot())
        assert len(named) == lesson.locator("input, button").count() > 5


@pytest.mark.parametrize("width", [360, 1280])
def test_nothing_is_cut_off_with_any_assumption_dropped(page, report, lessons, width):
    page.set_viewport_size({"width": width, "height": 720})
    cut = []
    for name in lessons:
        page.goto(f"{report}#lesson-{name}")
        cut += page.locator(".lesson.current").evaluate("""lesson => {
            for (const part of lesson.querySelectorAll(".run, .reply")) part.hidden = false;
            const parts = [document.documentElement, ...lesson.querySelectorAll(".formula, .why, .sheet, p")];
            return parts.filter(x => x.scrollWidth > x.clientWidth + 1).map(x => x.textContent.slice(0, 80));
        }""")
    assert not cut


def test_a_lesson_stored_by_the_first_release_still_works(page, tmp_path):
    file = tmp_path / "old.html"
    file.write_text(html.page(Record.load(OLD)), encoding="utf-8")
    page.goto(file.as_uri() + "#lesson-contraction?guess=2&drop1=probabilities&answer=44")
    text = page.locator(".lesson.current").inner_text()
    assert all(part in text for part in ("✓ Yes. A constant", "Here 1.188 is more than 0.9.", "✓ Right."))
