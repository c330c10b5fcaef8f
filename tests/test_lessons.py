"""What a lesson shows: each formula is read back from its LaTeX, and each sentence from its figure."""

import functools
import itertools
import json
import math
import re

import numpy as np
import pytest

import theorycheck as tc
from theorycheck.lessons import LESSONS
from theorycheck.lessons.common import RIVER
from theorycheck.report import teaching

CHAINS = {chain.name: chain for lesson in LESSONS for chain in lesson.chains}
RUNS = [(name, place) for name, chain in CHAINS.items() for place in range(len(chain.drops) + 1)]
INDICES = r"\(((?:[saykn]'?(?:, | \\mid )?)+)\)"


@functools.cache
def worked(name):
    return next(lesson for lesson in LESSONS if lesson.name == name).worked()


class Reader:
    """Reads a formula as a student would, into a function of the indices, with none of the lessons' code."""

    def __init__(self, latex, symbols):
        self.rest, self.tables, self.sizes = latex, {}, {}
        for symbol in symbols:
            self.tables[re.sub(INDICES + "$", "", symbol.name)] = table = np.asarray(
                symbol.value, dtype=float
            )
            self.sizes |= {index[0]: n for index, n in zip(symbol.indices, table.shape, strict=True)}
        self.value = self.sum()
        assert not self.rest, latex

    def take(self, pattern):
        found = re.match(r"(?:\s|\\,)*" + pattern, self.rest)
        self.rest = self.rest[found.end() :] if found else self.rest
        return found

    def until(self, closing):
        inside = self.sum()
        assert self.take(closing), self.rest
        return inside

    def sum(self):
        terms = [(-1 if self.take("-") else 1, self.product())]
        while sign := self.take("([-+])"):
            terms.append((int(sign[1] + "1"), self.product()))
        return lambda at: sum(sign * term(at) for sign, term in terms)

    def product(self):
        factors = [self.power()]
        while self.rest.startswith(r"\,"):
            factors.append(self.power())
        return lambda at: math.prod(factor(at) for factor in factors)

    def power(self):
        base = self.atom()
        exponent = self.until("}") if self.take(r"\^{") else lambda at: 1
        return lambda at: base(at) ** exponent(at)

    def atom(self):
        if self.take(r"\\sum_{n=1}\^{"):
            last, body = self.until("}"), self.product()
            return lambda at: sum(body(at | {"n": n}) for n in range(1, round(last(at)) + 1))
        if self.take(r"\\mathbb{E} \\max_{a}"):
            return functools.partial(self.expected_maximum, self.product())
        if found := self.take(r"\\(sum|max|min)_{(.*?)}"):
            names, body = found[2].split(", "), self.product()
            places = list(itertools.product(*(range(self.sizes[name[0]]) for name in names)))
            combine = {"sum": sum, "max": max, "min": min}[found[1]]
            return lambda at: combine(body(at | dict(zip(names, place, strict=True))) for place in places)
        if self.take(r"\\frac{"):
            top, bottom = self.until("}{"), self.until("}")
            return lambda at: top(at) / bottom(at)
        if self.take(r"\\min\("):
            one, other = self.until(","), self.until(r"\)")
            return lambda at: min(one(at), other(at))
        brackets = [(r"\(", r"\)", float), (r"\|", r"\|", abs), (r"\\sqrt{", "}", math.sqrt)]
        for opening, closing, function in [
            *brackets,
            (r"\\exp\(", r"\)", math.exp),
            (r"\\log", "", math.log),
        ]:
            if self.take(opening):
                inside = self.until(closing) if closing else self.atom()
                return lambda at, function=function, inside=inside: function(inside(at))
        if number := self.take(r"(\d+)"):
            return lambda at: int(number[1])
        return self.symbol()

    def symbol(self):
        for stem in sorted(self.tables, key=len, reverse=True):
            if self.take(re.escape(stem)):
                table = self.tables[stem]
                *outcome, given = self.take(INDICES)[1].split(r" \mid ") if table.ndim else [""]
                names = re.findall(r"\w'?", given) + outcome
                return lambda at: table[tuple(at[name] for name in names)]
        assert self.take("n"), f"no symbol is defined for {self.rest}"
        return lambda at: at["n"]

    def expected_maximum(self, body, at):
        P = self.tables["P"][at["s"]]
        return sum(
            math.prod(P[a, s] for a, s in enumerate(draws))
            * max(body(at | {"a": a, "s'": s}) for a, s in enumerate(draws))
            for draws in itertools.product(range(P.shape[1]), repeat=len(P))
        )


@pytest.mark.parametrize(("name", "place"), RUNS)
def test_every_number_shown_is_the_value_of_the_formula_beside_it(name, place):
    chain = CHAINS[name]
    run = chain.worked()["runs"][place]
    lines = chain.lines(**chain.example(chain.model), **(chain.drops[place - 1].changes if place else {}))
    symbols = {symbol.name: symbol for line in lines for symbol in line.symbols}
    at, known = dict(zip(run["indices"], run["entry"], strict=True)), []
    for shown in run["symbols"]:
        symbol = symbols[shown["name"]]
        assert shown["meaning"] and (shown["value"] is None or np.array_equal(shown["value"], symbol.value))
        if shown["definition"]:  # read with only the symbols that come before it
            value = Reader(shown["definition"], known).value
            for index, x in np.ndenumerate(np.asarray(symbol.value)):
                assert value(dict(zip(symbol.indices, index, strict=True))) == pytest.approx(x, abs=1e-9)
        known.append(symbol)
    for line in run["lines"]:
        assert Reader(line["formula"], known).value(at) == pytest.approx(line["value"], abs=1e-9)
        if not line["holds"]:
            quoted = re.findall(r"\$([^$]+)\$ = (-?[\d.]*\d(?:e[-+]\d+)?)", line["failure"]["cause"])
            assert quoted
            at_failure = dict(zip(run["indices"], line["failure"]["entry"], strict=True))
            for formula, number in quoted:
                assert Reader(formula, known).value(at_failure) == pytest.approx(float(number), rel=1e-3)


@pytest.mark.parametrize("name", CHAINS)
def test_a_drop_changes_neither_the_formulas_nor_the_entry_shown(name):
    proved, *dropped = CHAINS[name].worked()["runs"]
    for run in dropped:
        assert [x["formula"] for x in run["lines"]] == [x["formula"] for x in proved["lines"]]
        assert run["entry"] == proved["entry"] == run["lines"][run["broken"]]["failure"]["entry"]
        assert run["assumption"] and run["lines"][run["broken"]]["why"] not in teaching.reason(
            run, run["broken"]
        )


def test_the_two_drops_that_once_showed_other_numbers():
    # One pair, visited four times: 1 + 2^−¼ + 3^−¼ + 4^−¼, under a formula that has the power in it.
    first = CHAINS["pigeonhole"].lines(visits=np.array([[4]]), power=0.25)[0]
    assert first.value == pytest.approx(1 + 2**-0.25 + 3**-0.25 + 4**-0.25)
    assert {symbol.name: symbol.value for symbol in first.symbols}["c"] == 0.25
    assert not any(
        "V^*" in line.formula for line in CHAINS["overestimation"].lines(mdp=RIVER, offset=-0.5)[1:]
    )


def test_the_symbols_that_are_given_mean_what_they_say():
    def tables(name):
        return {x["name"]: np.array(x["value"]) for x in CHAINS[name].worked()["runs"][0]["symbols"]}

    # The river's optimal policy always takes action 1, and the old policy action 0.
    P, r, river = RIVER.P[:, 1], RIVER.r[:, 1], tables("total-variance")
    visits = sum(np.linalg.matrix_power(0.9 * P, t) for t in range(400))
    assert river["G(s, s')"] == pytest.approx(visits) and river["V(s)"] == pytest.approx(visits @ r)
    assert river["G_2(s, s')"] == pytest.approx(sum(np.linalg.matrix_power(0.81 * P, t) for t in range(400)))
    assert tables("pessimism")["d^*(s, a)"][:, 1] == pytest.approx(visits.mean(axis=0) / 10)
    assert tables("improvement")["Q^*(s, a)"] == pytest.approx(RIVER.r + 0.9 * RIVER.P @ visits @ r)
    assert tables("random-play")["p"] == pytest.approx(3.0**-9)


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.name)
def test_each_prediction_has_a_reason_of_its_own(lesson):
    predict = json.loads(json.dumps(lesson.predict.worked()))
    assert len(set(filter(None, predict["reasons"]))) == len(predict["options"]) > 1


def slope(series):
    return np.polyfit(np.log(series["x"]), np.log(series["y"]), 1)[0]


def overlap(one, other):
    x = np.arange(max(*one["x"], *other["x"]) + 1)
    heights = [np.interp(x, curve["x"][::-1], curve["y"][::-1], left=0, right=0) for curve in (one, other)]
    return np.minimum(*heights).sum()


def crossing(series, level):
    return next((x for x, y in zip(series["x"], series["y"], strict=True) if y < level), 20_000)


# For each figure: the sentence, what its numbers should be by the curves, and how near that can be read off.
SENTENCES = {
    "contraction": (
        r"after (\d+) steps.* has (\S+) of .* allows (\S+)\.",
        lambda values, policies, bound: [policies["x"][-1], values["y"][-1], bound["y"][-1]],
        {"rel": 0.05},
    ),
    "simulation": (r"slope (\S+) .* is (\S+)\.", lambda _, __, x: [slope(x), x["y"][-1]], {"rel": 0.05}),
    "overestimation": (r"are (\S+) for Q-learning and (\S+) for", lambda *xs: map(slope, xs), {"abs": 0.05}),
    "exploration": (
        r"unpaid in (\S+) .* play in (\S+)\. ",
        lambda *xs: [x["y"][-1] for x in xs],
        {"abs": 0.5},
    ),
    "optimism": (
        r"to (\S+), where V\* is (\S+)\. ",
        lambda _, x, V: [min(x["y"]), V["y"][0]],
        {"abs": 0.005},
    ),
    "pessimism": (r"is (\S+) times", lambda one, other, _: [one["y"][-1] / other["y"][-1]], {"rel": 0.05}),
    "two-points": (r"probability (\S+)\.", lambda *laws: [overlap(*laws) / 2], {"abs": 0.005}),
    "gradients": (  # the curves have a point for each 25% more steps
        r"PG (?:over )?(\S+) steps, and NPG (\d+)",
        lambda plain, natural, _: [crossing(plain, 0.05), crossing(natural, 0.05)],
        {"rel": 0.25},
    ),
    "duality": (
        r"mean (\S+)\. .* α = (\d+)",
        lambda dual, worst: [worst["y"][0], dual["x"][np.argmax(dual["y"])]],
        {"abs": 0.005},
    ),
    "preferences": (
        r": (\S+) online, (\S+) for DPO, (\S+) offline",
        lambda online, offline, plain: [online["y"][0], plain["y"][0], offline["y"][0]],
        {"abs": 0.0005},
    ),
}


@pytest.mark.parametrize("name", [lesson.name for lesson in LESSONS])
def test_a_figures_sentence_gives_the_numbers_of_its_curves(name):
    pattern, read, tolerance = SENTENCES[name]
    for frame in worked(name)["figure"]["frames"]:
        said = [float(number.replace(",", "")) for number in re.search(pattern, frame["says"]).groups()]
        assert said == pytest.approx(list(read(*frame["plot"]["series"])), **tolerance)


def test_the_penalties_fall_as_their_caption_says():
    rare, *_, even = (frame["plot"]["series"] for frame in worked("pessimism")["figure"]["frames"])
    start = {axis: rare[1][axis][:2] for axis in "xy"}
    assert [slope(rare[0]), slope(even[1]), slope(start)] == pytest.approx([-0.5, -0.5, -1], abs=0.1)


def test_a_large_bonus_goes_on_exploring():
    unpaid = [frame["plot"]["series"][0]["y"][-1] for frame in worked("exploration")["figure"]["frames"]]
    assert all(small < 50 and large > 3 * small for small, *_, large in np.reshape(unpaid, (4, 4)))


def test_the_pessimism_lessons_drops_are_refuted_exactly():
    chain = CHAINS["pessimism"]
    for variant in chain.variants:
        result = tc.check(chain.broken(variant))
        assert result.verdict == "refuted" and result.certified, result
