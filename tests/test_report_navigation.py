"""The page's address, search and formulas, in Chromium and in Firefox."""

import os
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from theorycheck.engine.results import Record, Result
from theorycheck.report import html

browsers = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("browsers.py"))))
time_limit = browsers.time_limit

ERRATUM = {"tag": "E9", "kind": "wrong formula", "note": "A factor is missing.", "standing": "error"}
FORMULA = r"$\|T Q_1 - T Q_2\|_\infty \le \frac{\gamma}{2} \sum_s x_s$"
RESULTS = [
    Result(id="dp.contraction", verdict="proved", title="It contracts", statement=FORMULA, every_size=True),
    *(Result(id=f"dp.filler-{n}", verdict="held", source=f"Theorem 6.{n}") for n in range(10, 40)),
    Result(id="pg.rate", verdict="held", erratum=ERRATUM, statement="It follows from dp.contraction."),
    Result(id="pg.npg-lower", verdict="held", title="Steps of size η"),
    Result(id="errata.rate", verdict="refuted", expected="refuted", erratum=ERRATUM),
]
OVERVIEW = {
    "subject": "a subject",
    "headlines": [{"name": "The rate", "text": "", "claims": ["pg.rate", "pg.npg-lower"]}],
    "keywords": {"lower bound": ["pg.npg-lower"]},
}

VIEW = """({
  shown: [...document.querySelectorAll(".claim:not([hidden])")].map((row) => row.id.slice(6)),
  open: [...document.querySelectorAll(".claim[open]")].map((row) => row.id.slice(6)),
  search: document.querySelector("[type=search]").value,
  pressed: [...document.querySelectorAll("[aria-pressed=true]")].map((button) => button.value),
})"""
EVERYTHING = {"shown": [result.id for result in RESULTS], "open": [], "search": "", "pressed": []}


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def tab(request, tmp_path_factory):
    if not {"chromium": browsers.CHROMIUM, "firefox": browsers.FIREFOX}[request.param]:
        assert "CI" not in os.environ, f"CI needs {request.param} on the PATH"
        pytest.skip(f"{request.param} is not installed")
    if request.param == "firefox":
        with browsers.firefox(tmp_path_factory.mktemp("profile")) as opened:
            yield opened
    else:
        from playwright.sync_api import sync_playwright

        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=browsers.CHROMIUM, args=browsers.QUIET)
            yield browsers.ChromiumTab(browser.new_page(offline=True))


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    file = tmp_path_factory.mktemp("report") / "index.html"
    file.write_text(html.page(Record(results=RESULTS, overview=OVERVIEW)), encoding="utf-8")
    return file.as_uri()


def expect(tab, expression, expected):
    assert browsers.eventually(lambda: tab.value(expression), lambda value: value == expected) == expected


def expect_on_screen(tab, id):
    """The row's heading is in the window, and not under the search bar."""
    heading = f"document.getElementById('claim-{id}').firstElementChild"
    centre = f"document.elementFromPoint(innerWidth / 2, {heading}.getBoundingClientRect().y + 10)"
    expect(tab, f"{heading}.contains({centre})", True)


def row(id):
    return f"[id='claim-{id}']"


def test_back_and_forward_restore_the_open_claim_and_the_filter(tab, url):
    tab.open(url)
    tab.click("button[value=refuted]")
    tab.click(f"{row('errata.rate')} > summary")
    erratum = {"shown": ["errata.rate"], "open": ["errata.rate"], "search": "", "pressed": ["refuted"]}
    expect(tab, VIEW, erratum)
    tab.click(f"{row('errata.rate')} .counterparts a")
    corrected = EVERYTHING | {"open": ["pg.rate"]}
    expect(tab, VIEW, corrected)
    expect_on_screen(tab, "pg.rate")
    tab.value("history.back()")
    expect(tab, VIEW, erratum)
    expect_on_screen(tab, "errata.rate")
    tab.value("history.forward()")
    expect(tab, VIEW, corrected)
    expect_on_screen(tab, "pg.rate")


def test_a_reload_and_a_copied_link_restore_the_view(tab, url):
    tab.open(url)
    tab.click("button[value=held]")
    tab.type("[type=search]", "policy &")
    tab.click(f"{row('pg.rate')} > summary")
    tab.click(f"{row('pg.npg-lower')} > summary")
    both = ["pg.rate", "pg.npg-lower"]
    view = {"shown": both, "open": both, "search": "policy &", "pressed": ["held"]}
    link = tab.value("location.href")
    for again in (tab.reload, lambda: tab.open(link)):
        again()
        expect(tab, VIEW, view)
        expect_on_screen(tab, "pg.npg-lower")


def test_a_search_shows_its_first_result_and_is_one_step_back(tab, url):
    tab.open(f"{url}#claim-errata.rate")
    expect_on_screen(tab, "errata.rate")
    tab.type("[type=search]", "filler")
    expect_on_screen(tab, "dp.filler-10")
    tab.value("history.back()")
    expect(tab, VIEW, EVERYTHING | {"open": ["errata.rate"]})
    expect_on_screen(tab, "errata.rate")


def test_links_lead_to_claims_and_to_groups_of_them(tab, url):
    tab.open(f"{url}#claim-pg.rate")
    tab.click(f"{row('pg.rate')} .statement a")
    expect_on_screen(tab, "dp.contraction")
    tab.click(".first a")
    expect(tab, VIEW, EVERYTHING | {"shown": ["pg.rate", "pg.npg-lower"], "pressed": ["the-rate"]})
    tab.click("button[value=the-rate]")
    expect(tab, VIEW, EVERYTHING)


def test_search_finds_what_people_type(tab, url):
    tab.open(url)
    for typed, found in {
        "Lower bounds": ["pg.npg-lower"],
        "erratum E9": ["pg.rate", "errata.rate"],
        "optimization": ["pg.rate", "pg.npg-lower"],
        "theorem 6.12": ["dp.filler-12"],
        "gamma": ["dp.contraction"],
        "γ": ["dp.contraction"],
        "eta": ["pg.npg-lower"],
        "≤": ["dp.contraction"],
        "<img src=x> zebra": [],
    }.items():
        tab.value(f"location.hash = '?' + new URLSearchParams({{q: {typed!r}}})")
        expect(tab, VIEW, EVERYTHING | {"shown": found, "search": typed})
        assert tab.value("document.querySelector('.nothing').checkVisibility()") == (not found)
    tab.click(".nothing a")
    expect(tab, VIEW, EVERYTHING)


def test_a_damaged_address_shows_everything(tab, url):
    tab.open(f"{url}#%zz?only=nothing&open=none,,&=")
    expect(tab, VIEW, EVERYTHING)


def test_formulas_are_laid_out(tab, url):
    tab.open(f"{url}#claim-dp.contraction")

    def boxes(tag):
        parts = f"[...document.querySelector('.statement {tag}').children]"
        return tab.value(f"{parts}.map((part) => part.getBoundingClientRect().toJSON())")

    (base, index), (top, bottom) = boxes("msub"), boxes("mfrac")
    assert index["bottom"] > base["bottom"] and index["left"] >= base["right"] - 2
    assert top["height"] > 0 and top["bottom"] <= bottom["top"]
    assert "\\" not in tab.value("document.querySelector('.statement').innerText")
