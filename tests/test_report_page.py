"""The web page, read as text. test_report_browser.py opens it."""

import dataclasses
import math
import re
from xml.etree import ElementTree

import pytest

import theorycheck as tc
from theorycheck.engine.cases import Case, encode
from theorycheck.engine.rates import Exponent, Plot, Series
from theorycheck.engine.results import Record, Result
from theorycheck.report import html
from theorycheck.report.charts import chart
from theorycheck.report.diagrams import diagrams
from theorycheck.report.formulas import FORMULA, as_html, parse
from theorycheck.report.plots import draw


def corners(path):
    return [
        tuple(map(float, pair))
        for pair in re.findall(r"(?:^|[ML ])([\d.]+),([\d.]+)", re.sub("m[^M]*", "", path))
    ]


def test_every_formula_of_the_catalogue_is_typeset():
    for claim in tc.catalogue():
        for text in (claim.statement, *claim.assumptions, claim.erratum.note if claim.erratum else ""):
            assert all(parse(latex) is not None for latex in FORMULA.findall(text)), claim.id
            shown = "".join(ElementTree.fromstring(f"<p>{as_html(text).replace('<wbr>', '')}</p>").itertext())
            assert not {"\\", "$"} & set(shown), claim.id


def test_points_lie_at_their_ticks_and_the_predicted_slope_is_drawn():
    plot = Plot("t", "x", "y", [Series("cubic", [1, 10, 100], [1, 1e3, 1e6])])
    figure = ElementTree.fromstring(chart(plot, [Exponent("other", 1, 1, 1, 1), Exponent("e", 3, 2, 4, 2)]))
    marks, theory = (corners(figure.find(f".//*[@class='{kind}']").get("d")) for kind in ("marks", "theory"))
    ticks = {(text.get("class"), text.text): text for text in figure.iter("text")}
    assert marks[1][0] == float(ticks[None, "10"].get("x"))
    assert marks[2][1] == pytest.approx(float(ticks["end", "10⁶"].get("y")) - 4, abs=1)
    assert (theory[1][1] - theory[0][1]) / (marks[2][1] - marks[0][1]) == pytest.approx(2 / 3, abs=0.01)
    assert "cubic: slope 3.00, theory 2" in "".join(figure.itertext())


@pytest.mark.parametrize("log", [True, False])
@pytest.mark.parametrize(
    "series",
    [
        [],
        [Series("none", [], [])],
        [Series("one", [2], [0])],
        [Series("flat", [1, 2], [5, 5 + 1e-15], style="line")],
        [Series("negative", [-1, 0, 1], [-3, 0, 3], style="bound")],
        [Series("unbounded", [1, 2], [1, 2], [1e-100, 0], [1e100, 3])],
        [Series("vast", [1e-300, 1e300], [1e300, 1e-300])],
    ],
)
def test_awkward_data_stay_inside_the_frame(series, log):
    figure = ElementTree.fromstring(chart(Plot("t", "x", "y", series, log, log)))
    for node in figure.find("svg").iter():
        for x, y in corners(node.get("d") or node.get("points") or ""):
            assert 0 <= x <= 440 and 0 <= y <= 270
    assert not re.search("nan|inf", ElementTree.tostring(figure, encoding="unicode"))


def test_a_crowded_matplotlib_legend_moves_off_the_data():
    few, many = (draw(Plot("t", "x", "y", [Series("s", [1, 2], [1, 2])] * n)) for n in (2, 8))
    assert few.axes[0].get_legend() and not few.legends
    assert many.legends and not many.axes[0].get_legend()


def test_a_diagram_has_an_arrow_for_each_move_that_is_offered():
    P = [[[0.25, 0.75], [0, 1]], [[0, 1], [1, 0]]]
    mdp = tc.MDP(P, [[0.5, -1], [0, 0]], 0.5, allowed=[[True, True], [True, False]])
    ((name, picture),) = diagrams(Case(encode({"m": mdp})))
    svg = ElementTree.fromstring(picture)
    labels = sorted(text.text for text in svg.iter("text") if not text.get("class"))
    assert (name, labels) == ("m", ["a0", "a0 (0.25) +0.5", "a0 (0.75) +0.5", "a1 -1"])
    states = [(float(circle.get("cx")), float(circle.get("cy"))) for circle in svg.iter("circle")]

    def state_at(point):
        return min((0, 1), key=lambda s: math.dist(states[s], map(float, point.split(","))))

    ends = [re.split("[MC ]", path.get("d")) for path in svg.iter("path")]
    assert sorted((state_at(path[1]), state_at(path[-1])) for path in ends) == [(0, 0), (0, 1), (1, 1)]


def test_a_notebook_fragment_styles_only_itself():
    fragment = Result(id="a", verdict="held", statement=r"$\gamma$")._repr_html_()
    style = re.sub(
        r"/\*.*?\*/|@media[^{]*\{|\([^()]*\)", "", re.search("(?s)<style>(.*)</style>", fragment)[1]
    )
    selectors = [part.strip() for rule in re.findall(r"([^{}]+)\{", style) for part in rule.split(",")]
    assert len(selectors) > 20
    assert all(selector.startswith(".theorycheck") for selector in selectors)
    assert "<script" not in fragment
    assert "<mi>γ</mi>" in fragment


def test_the_page_depends_on_the_results_file_alone(tmp_path):
    results = [tc.check(claim, cases=30) for claim in tc.catalogue("dp.pi-rate", "errata.t1-*")]
    (tmp_path / "results.json").write_text((record := Record(results=results)).dumps(), encoding="utf-8")
    page = html.page(record)
    assert page == html.page(Record.load(tmp_path))
    assert (
        page.index("<h2>Dynamic programming") < page.index("<h2>Errata") < page.index('id="claim-errata.t1')
    )


def test_damaged_results_are_refused_in_words():
    result = Result(id="a", verdict="refuted", case=Case({"mdp": {"type": "mdp", "P": []}}))
    for record in (
        Record(results=[result]),
        Record(results=[], lessons=[{}]),
        Record(results=[], model={"S": 1}),
    ):
        with pytest.raises(tc.InputError):
            html.page(record)
    assert "0 claims" in html.page(dataclasses.replace(record, model=None))
