"""The report in headless Chromium, by mouse and by keyboard."""

import dataclasses
import os
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

import theorycheck as tc
from theorycheck.engine.cases import Case
from theorycheck.engine.rates import Exponent, Plot, Series
from theorycheck.engine.results import Record, Result
from theorycheck.lessons import lessons_for
from theorycheck.report import html

browsers = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("browsers.py"))))
time_limit = browsers.time_limit
CHROMIUM = browsers.CHROMIUM
pytestmark = pytest.mark.skipif(not CHROMIUM and "CI" not in os.environ, reason="Chromium is not installed")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    assert CHROMIUM, "CI needs chromium on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=browsers.QUIET)


@pytest.fixture(scope="module")
def record():
    claims = tc.catalogue("dp.bellman-contraction", "dp.pi-rate", "errata.t1-*")
    rate = Result(
        id="mine.rate",
        verdict="inconclusive",
        expected="consistent",
        exponents=[Exponent("a slope with rather a long name", 2, 1, 3, 2)],
        plots=[Plot("Error", "x", "y", [Series("measured", [1, 2], [1, 4], [0.5, 2], [2, 8])])],
    )
    results = [*(tc.check(claim, cases=200) for claim in claims), rate]
    return Record(results=results, lessons=lessons_for(["dp.pi-rate", "pg.npg-rate"]))


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a record's page from a file. No visit may log an error or ask for anything else."""
    file, problems, pages = tmp_path / "index.html", [], []

    def opened(record, anchor="", **options):
        file.write_text(html.page(record), encoding="utf-8")
        pages.append(page := browser.new_page(offline=True, **options))
        page.set_default_timeout(1000 * browsers.PATIENCE)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.on(
            "request", lambda request: request.url.startswith(file.as_uri()) or problems.append(request.url)
        )
        page.goto(file.as_uri() + anchor)
        return page

    yield opened
    for page in pages:
        page.close()
    assert not problems


def shown(page):
    return page.locator(".claim:visible").evaluate_all("claims => claims.map(claim => claim.id.slice(6))")


def test_the_first_screen_says_what_failed_and_how_far_to_trust_it(visit, record):
    header = visit(record, viewport={"width": 1200, "height": 700}).locator("header")
    assert header.bounding_box()["height"] < 700
    for part in (
        "1 of 4 claims is inconclusive",
        "mine.rate: inconclusive",
        "variants refuted",
        "certified",
    ):
        assert part in header.inner_text()


def test_search_and_filters(visit, record):
    page = visit(record)
    page.keyboard.press("/")
    page.keyboard.type("CONTRACTION γ")
    assert shown(page) == ["dp.bellman-contraction"]
    page.locator("[type=search]").fill("")
    page.keyboard.press("Tab")
    page.keyboard.press("Space")
    assert shown(page) == ["mine.rate"]
    page.get_by_role("button", name="refuted").click()
    assert shown(page) == ["mine.rate", "errata.t1-pi-rate"]
    assert page.locator(".tools output").inner_text() == "2 found"
    page.locator("#claim-errata\\.t1-pi-rate > summary").press("Enter")
    page.get_by_role("link", name="dp.pi-rate").click()  # the filter had hidden it
    assert page.locator("#claim-dp\\.pi-rate > .body").is_visible()


def test_search_finds_a_lesson_by_its_title(visit, record):
    page, lesson = visit(record), record.lessons[1]
    page.locator("[type=search]").fill(lesson["title"])
    assert page.locator(".lesson:visible").evaluate_all("all => all.map(e => e.id)") == [
        f"lesson-{lesson['name']}"
    ]


def test_formulas_and_diagrams_are_laid_out(visit, record):
    claim = visit(record, "#claim-dp.bellman-contraction").locator(".claim").first
    base, index = (claim.locator(".statement msub > *").nth(i).bounding_box() for i in (0, 1))
    assert index["y"] > base["y"] and index["height"] < base["height"]
    assert "\\" not in claim.inner_text()
    assert claim.locator(".variant .diagram").first.bounding_box()["width"] > 50


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_phone_needs_no_sideways_scrolling(visit, record, scheme):
    page = visit(record, viewport={"width": 360, "height": 700}, color_scheme=scheme)
    page.locator("details").evaluate_all("all => all.forEach(details => details.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator(".body").evaluate_all("all => all.every(e => e.scrollWidth <= e.clientWidth)")
    red = page.evaluate("+getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")
    assert (red < 128) == (scheme == "dark")


def test_a_phone_cuts_off_no_table_or_formula(visit, record):
    terms = r"r(s,a) - \gamma \sum_{s'} P(s' \mid s,a) V^\pi(s') - \gamma \sum_{s'} \hat P(s' \mid s,a) V(s')"
    long = Result(id="long", verdict="held", statement=rf"$x = \max\left(0, \sum_a \pi(a) [{terms}]\right)$")
    page = visit(Record(results=[*record.results, long]), viewport={"width": 390, "height": 720})
    page.locator("details").evaluate_all("all => all.forEach(details => details.open = true)")
    ends = page.locator("math, td").evaluate_all("all => all.map(e => e.getBoundingClientRect().right)")
    assert len(ends) > 100 and max(ends) <= 390 - 12
    assert "[1.5, 2.5]" in page.locator("[data-column=band]").inner_text()


def test_closed_claims_are_printed_whole(visit, record):
    page = visit(record)
    parts = page.locator(".claim .statement, .claim .variant .case")
    assert not any(parts.evaluate_all("all => all.map(part => part.checkVisibility())"))
    page.emulate_media(media="print")
    assert set(parts.evaluate_all("all => all.map(part => part.checkVisibility())")) == {True}


def test_a_printed_excerpt_says_that_it_is_one(visit, record):
    page = visit(record, "#?q=mine&only=inconclusive")
    assert not page.locator(".excerpt").is_visible()
    page.emulate_media(media="print")
    assert page.locator(".excerpt").is_visible()
    rows = len(record.results) + len(record.lessons)
    assert page.inner_text(".excerpt") == f"Only 1 of {rows} is shown: “mine”, inconclusive."


def test_a_users_text_stays_text(visit):
    tag = "\"'></style></title><img src=x onerror=alert(1)><script>alert(1)</script>{{7*7}}"
    formulas = r"$\text{<img src=x>}$ $\text{&lt;img src=x&gt;}$"
    formulas += r" $\href{javascript:a}{b}$ $\style{top:0}{c}$ $<img/^$"
    result = Result(
        **dict.fromkeys(("id", "title", "source", "reason", "scope", "command", "not_shown"), tag),
        verdict="refuted",
        statement=f"{tag} {formulas}",
        assumptions=[tag, formulas],
        erratum=dict.fromkeys(("tag", "kind", "note"), tag),
        case=Case(
            {tag: {"type": "choice", "value": tag}}, 2, "<=", 1, tag, tag, tag, tag, "b", notation={"b": tag}
        ),
        remark=tag,
        plots=[Plot(tag, tag, tag, [Series(tag, [1], [1])])],
        notes={tag: {tag: tag}, "test": tag},
    )
    result = dataclasses.replace(result, variants=[dataclasses.replace(result, name=tag)])
    model = {"name": tag, "S": 1, "A": 1, "gamma": 0.5, "notes": [tag], "V": [1], "policy": [0]}
    model |= {"states": [tag], "actions": [tag]}
    overview = {"subject": tag, "sources": [dict.fromkeys(("name", "authors", "title", "place"), tag)]}
    overview |= {"headlines": [{"name": tag, "text": tag, "claims": [tag]}], "keywords": {tag: [tag]}}
    for record in (
        Record(results=[result], command=tag, profile=tag, versions={tag: tag}, model=model),
        Record(results=[result, result], overview=overview),
    ):
        page = visit(record)
        assert page.locator("img, [onerror], math[style], math [style], math [href]").count() == 0
        assert page.locator("script").count() == 1
        assert page.locator(".title").first.inner_text() == tag


def test_a_link_to_a_claim_that_the_run_lacks_says_so(visit, record):
    page = visit(record, "#claim-dp.absent")
    assert "This run has no claim “dp.absent”" in page.locator(".missing").inner_text()
    assert 0 <= page.locator(".missing").bounding_box()["y"] < page.viewport_size["height"]
    page.locator("#claim-dp\\.pi-rate > summary").click()
    assert page.locator(".missing").is_hidden()
