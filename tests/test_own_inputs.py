"""A user's own kinds of input: found, certified, stored, shown, replayed and exported like any other."""

import dataclasses
import json
import pickle
import runpy
import subprocess
import sys
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given, seed, settings

import theorycheck as tc
from theorycheck import spaces, strategies
from theorycheck.engine.loading import claims_in
from theorycheck.engine.results import Record
from theorycheck.engine.user_model import applicable
from theorycheck.report import html, markdown
from theorycheck.spaces.domain import Domain

LEMMAS = """
import collections
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

import theorycheck as tc
from theorycheck import spaces

THIRD = 1 / 3


@dataclass(frozen=True)
class Frozen:
    P: np.ndarray
    r: np.ndarray
    share: float = 0.1
    unit: ClassVar[int] = 1

    @property
    def best(self) -> float:
        return self.r.max() * self.share * 10 * self.unit


class Named(NamedTuple):
    P: np.ndarray
    r: np.ndarray

    @property
    def best(self):
        return self.r.max()


class Plain:
    def __init__(self, P, r):
        self.P, self.r, self.best = P, r, r.max()


class Secretive(Plain):
    def __init__(self, P, r):
        r *= THIRD
        super().__init__(P, r)
        self.best = 3 * self.best


@dataclass(slots=True)
class Pair:
    model: Named
    weight: float
    mdp: tc.MDP
    ball: str


Called = collections.namedtuple("Called", "best spare", defaults=[0.5])


def doubled(x):
    return 2 * x


def of(cls):
    return spaces.records(cls, P=spaces.kernels(), r=spaces.rewards())


def bound(x, c=0.9):
    return tc.le(x.best, c)


def paired(x, c=0.9):
    return tc.le(x.model.best * x.weight / 2 + 0 * x.mdp.h, c)


def number(x, c=0.9, over=np.max):
    return tc.le(over([max(x, 0)]), c)


def applied(x, f, options, c=0.9):
    return tc.le(f(x) / 2 * options.r, c)


pairs = spaces.records(
    Pair,
    model=of(Named),
    weight=spaces.reals(0, 1).map(doubled),
    mdp=spaces.mdps(),
    ball=spaces.choices("tv", "kl"),
)
given = {"f": spaces.fixed(doubled), "options": spaces.fixed(Named(None, 1))}
claims = [
    *(tc.claim(cls.__name__, x=of(cls))(bound) for cls in (Frozen, Named, Plain, Secretive)),
    tc.claim("Called", x=spaces.records(Called, best=spaces.reals(0, 1)))(bound),
    tc.claim("nested", x=pairs)(paired),
    tc.claim("mapped", x=spaces.reals(0, 1).map(lambda x: x + 1).map(lambda x: x / 2))(number),
    tc.claim("mapped record", x=of(Named).map(lambda model: model.best))(number),
    tc.claim("given", x=spaces.reals(0, 1), **given)(applied),
]
"""
IDS = ["Frozen", "Named", "Plain", "Secretive", "Called", "nested", "mapped", "mapped record", "given"]


@pytest.fixture(scope="module")
def lemmas(tmp_path_factory):
    file = tmp_path_factory.mktemp("own") / "own_lemmas.py"
    file.write_text(LEMMAS, encoding="utf-8")
    return file


@pytest.fixture(scope="module")
def refuted(lemmas):
    return {claim.id: (claim, tc.check(claim, cases=400)) for claim in claims_in(lemmas)}


@pytest.mark.parametrize("id", IDS)
def test_a_counterexample_is_certified_and_replays_before_and_after_storage(refuted, id, tmp_path):
    claim, result = refuted[id]
    assert (result.verdict, result.certified) == ("refuted", True), result
    assert claim(**result.counterexample).lhs == pytest.approx(result.case.lhs)
    result.save(tmp_path / "case.json")
    (stored,) = tc.load_results(tmp_path / "case.json")
    assert stored.case == result.case and str(stored) == str(result)
    for kept in (result, stored, pickle.loads(pickle.dumps(result))):
        again = tc.replay(claim, kept.counterexample)
        assert again.certified and again.case.inputs == result.case.inputs
    pinned = tc.check(claim.with_options(pins={"": result.case.inputs}))
    assert (pinned.certified, pinned.cases) == (True, 1)
    assert tc.check(claim.changed(c=1), cases=200).verdict == "held"


@pytest.mark.parametrize("alone", [True, False])
@pytest.mark.parametrize("id", IDS)
def test_an_exported_test_fails_with_a_certificate(refuted, id, alone, tmp_path):
    result = refuted[id][1]
    source = (result if alone else dataclasses.replace(result, code="")).to_pytest()
    assert ("own_lemmas" not in source) == alone

    def run(text):
        (tmp_path / "test_kept.py").write_text(text, encoding="utf-8")
        next(f for name, f in runpy.run_path(str(tmp_path / "test_kept.py")).items() if name[:5] == "test_")()

    with pytest.raises(AssertionError, match="certified in exact arithmetic"):
        run(source)
    if alone:
        run(source.replace("c=0.9", "c=1"))


def test_a_record_shrinks_and_is_shown_without_its_class(refuted):
    result = pickle.loads(pickle.dumps(refuted["nested"][1]))
    x = result.counterexample["x"]
    assert x.model.P.shape == (1, 1, 1) and x.weight.value == 2 * x.weight.made_from
    record = Record(results=[result])
    for text in (str(result), html.page(record), markdown.page(record), result.to_latex()):
        text = text.replace("\\", "").replace("$", "")
        assert "x = Pair(model, weight, mdp, ball)" in text
        assert "x.weight = doubled(x.weight.made_from)" in text
        assert "x.model: 1 state, 1 action" in text and "x.ball = tv" in text


def test_the_commands_check_in_workers_and_replay_through_the_claims_file(lemmas):
    def run(*words):
        command = [sys.executable, "-m", "theorycheck", *words]
        return subprocess.run(command, cwd=lemmas.parent, capture_output=True, encoding="utf-8")

    checked = run(
        "check", lemmas.name, "nested", "Secretive", "--jobs", "2", "--cases", "300", "--out", "run"
    )
    assert checked.returncode == 1, checked.stderr
    results = tc.load_results(lemmas.parent / "run")
    assert [result.certified for result in results] == [True, True]
    assert "certified" in run("replay", "run", "nested", "--claims", lemmas.name).stdout


class Point(NamedTuple):
    x: float
    y: float = 0.1


class Halved:
    def __init__(self, x):
        self.x = x / 2


def test_the_claim_and_the_counterexample_get_the_class():
    seen = set()

    @tc.claim(p=spaces.records(Point, x=spaces.reals(0, 1)), variants=[tc.Variant("small", c=1)])
    def total(p, c=1.1):
        seen.add(type(p))
        return tc.le(p.x + p.y, c)

    result = tc.check(total, cases=200)
    assert result.ok and Point in seen
    assert type(result.variants[0].counterexample["p"]) is Point


def test_examples_are_objects_fields_or_what_a_value_is_made_from():
    def first_case(space, example):
        claim = tc.claim(v=space, examples=[{"v": example}])(lambda v: tc.le(1, 0))
        return tc.check(claim).counterexample["v"]

    points = spaces.records(Point, x=spaces.reals(0, 1))
    assert first_case(points, Point(0.3)) == first_case(points, {"x": 0.3}) == Point(0.3)
    assert first_case(spaces.reals(0, 1).map(np.square), 0.5) == 0.25
    assert first_case(spaces.records(Halved, x=spaces.reals(0, 1)), {"x": 0.5}).x == 0.25


@pytest.mark.parametrize(
    ("space", "value", "message"),
    [
        (spaces.records(Halved, x=spaces.reals(0, 1)), Halved(0.5), "Halved changes the fields"),
        (spaces.records(Point, x=spaces.reals(0, 1).map(abs)), Point(0.5), "mapped field cannot be read"),
        (spaces.records(Point, x=spaces.reals(0, 1)), {"z": 1}, r"needs the fields \['x'\]"),
        (spaces.records(Point, x=spaces.reals(0, 1)), 3, "no attribute 'x'"),
        (spaces.records(Point, x=spaces.reals(0, 1)), Point(2), r"v\.x is outside"),
    ],
)
def test_a_value_is_never_taken_for_another_case(space, value, message):
    with pytest.raises(tc.InputError, match=message):
        Domain({"v": space}).point({"v": value})


def test_an_edited_counterexample_is_replayed_as_edited(refuted):
    claim, result = refuted["Plain"]
    inputs = result.counterexample
    inputs["x"].r[:] = 0
    assert tc.replay(claim, inputs).verdict == "held"
    claim, result = refuted["mapped"]
    inputs = result.counterexample
    inputs["x"] = 0.0
    assert tc.replay(claim, inputs).verdict == "held"


def test_constructors_compute_exactly():
    class Thirds:
        def __init__(self, n):
            self.whole = n / 3 + n / 3 + n / 3 + 0.1 + 0.2 - 0.3

    thirds = spaces.records(Thirds, n=spaces.integers(1, 20)).map(lambda t: t.whole / 49 * 49)
    whole = tc.claim(x=thirds, exhaustive=True)(lambda x: tc.eq(x, round(x)))
    assert tc.check(whole).verdict == "proved"
    nudged = tc.claim(x=spaces.integers(1, 3).map(lambda n: n + 1e-20))(lambda x: tc.le(x, 3))
    assert Fraction(tc.check(nudged).case.exact_lhs) == 3 + Fraction(1, 10**20)


def test_a_branch_that_floats_take_by_rounding_is_no_certificate():
    def lopsided(n):
        return 0 if n * 0.1 + 0.2 > 0.3 else 1  # equal, though not in floats

    result = tc.check(tc.claim(x=spaces.integers(1, 1).map(lopsided))(lambda x: tc.le(x, -1)))
    assert result.verdict == "suspect" and "different branches" in result.reason


@pytest.mark.parametrize("function", [scipy.linalg.sqrtm, lambda M: scipy.linalg.sqrtm(M)])
def test_a_function_with_no_exact_counterpart_gives_no_certificate(function):
    roots = spaces.arrays(1, 1, values=(1, 4)).map(function)
    result = tc.check(tc.claim(M=roots)(lambda M: tc.le(M, 1.5)), cases=200)
    assert (result.verdict, result.certified) == ("suspect", False)


class Picky:
    def __init__(self, x):
        if x > 0.5:
            raise ValueError("too large")
        self.x = x


@pytest.mark.parametrize(
    "space", [spaces.records(Picky, x=spaces.reals(0, 1)), spaces.reals(0, 1).map(Picky)]
)
def test_an_error_in_a_constructor_names_its_line_and_keeps_the_case(space):
    result = tc.check(tc.claim(v=space)(lambda v: tc.le(v.x, 1)), cases=200)
    assert result.verdict == "error"
    assert f":{Picky.__init__.__code__.co_firstlineno + 2}: ValueError: too large" in result.reason
    assert list(vars(result.tightest["v"]).values()) == [1.0]


MODELS = """
import functools
from dataclasses import dataclass


@functools.cache
def cached(x):
    return {}[x]


class Plain:
    def __init__(self, x):
        self.y = {}[x]


@dataclass
class Lazy:
    x: float

    @property
    def y(self):
        return {}[self.x]


@dataclass
class Kept:
    x: float

    @functools.cached_property
    def y(self):
        return {}[self.x]


class Factory:
    @classmethod
    def make(cls, x):
        return {}[x]
"""


@pytest.mark.parametrize(
    ("maker", "line"), [("cached", 8), ("Plain", 13), ("Lazy", 22), ("Kept", 31), ("Factory.make", 37)]
)
def test_an_error_in_another_file_of_models_names_its_line(maker, line, tmp_path):
    (tmp_path / "models.py").write_text(MODELS)
    space = spaces.records(eval(maker, runpy.run_path(tmp_path / "models.py")), x=spaces.reals(0, 1))
    result = tc.check(tc.claim(v=space)(lambda v: tc.le(v.y, 1)), cases=20)
    assert result.verdict == "error" and f"models.py:{line}: KeyError" in result.reason


def test_an_error_in_a_mapped_library_function_names_the_claim():
    claim = tc.claim(M=spaces.arrays(2, 3).map(np.linalg.inv))(lambda M: tc.le(M, 1))
    assert tc.check(claim, cases=20).reason.startswith(f"{claim.location}: LinAlgError")


def test_a_constructor_may_assume():
    def small(x):
        tc.assume(x <= 0.5)
        return x

    claim = tc.claim(x=spaces.reals(0, 1).map(small))(lambda x, c=0.5: tc.le(x, c))
    assert tc.check(claim, cases=300).verdict == "held"
    assert tc.check(claim.changed(c=0.4), cases=300).certified


def test_a_fixed_object_is_stored_whole():
    class Game:
        def __init__(self):
            self.payoff, self.players = np.array([[0.5, 2.0]]), {"rows": ["me", None], 2: np.exp}

    game = Game()
    result = tc.check(tc.claim(game=spaces.fixed(game))(lambda game: tc.le(game.payoff, 1)))
    assert result.certified and result.counterexample["game"] is game
    stored = tc.Result.from_json(json.loads(json.dumps(result.to_json())))
    assert stored.counterexample["game"].payoff.tolist() == [[0.5, 2.0]]
    assert "game.players.rows.0 = me" in str(stored) and "game.players.2 = exp" in str(stored)


def test_a_class_that_needs_a_local_name_is_loaded_from_its_file():
    default = 0.5

    @dataclasses.dataclass
    class Local:
        x: float
        y: float = default

    result = tc.check(tc.claim(v=spaces.records(Local, x=spaces.reals(0, 1)))(lambda v: tc.le(v.x, v.y)))
    assert result.certified and "claims_in" in result.to_pytest()


def test_a_stored_name_chooses_no_code(refuted):
    data = json.loads(json.dumps(refuted["Plain"][1].to_json()))
    data["case"]["inputs"]["x"]["name"] = "SystemExit"
    stored = tc.Result.from_json(data)
    assert vars(stored.counterexample["x"]).keys() == {"P", "r"} and "SystemExit" not in stored.to_pytest()
    data["case"]["inputs"]["x"]["fields"] = 3
    for use in (str, lambda result: result.counterexample):
        with pytest.raises(tc.InputError, match="damaged"):
            use(tc.Result.from_json(data))


def test_a_users_model_never_replaces_a_record():
    fields = {"P": spaces.kernels(), "r": spaces.rewards(), "gamma": spaces.discounts()}
    for space in (spaces.records(dict, **fields), spaces.mdps().map(tc.solve)):
        with pytest.raises(tc.InputError, match="no input is mdp="):
            applicable([tc.claim(mdp=space)(lambda mdp: tc.le(0, 1))], tc.MDP([[[1]]], [[1]], 0.5))


@seed(0)
@settings(max_examples=20, database=None, deadline=None)
@given(
    strategies.records(Point, x=spaces.policies(states=(2, 3)), y=spaces.distributions()),
    strategies.inputs(mdp=spaces.mdps(), greedy=spaces.q_functions().map(lambda Q: Q.argmax(1))),
)
def test_strategies_make_them(point, case):
    assert type(point) is Point and 2 <= len(point.x) == len(point.y) <= 3
    assert case["greedy"].shape == (case["mdp"].S,)


def _holds_itself():
    loop = {}
    loop["loop"] = loop
    return loop


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: spaces.records(Point, x=3), "the field x must be a space"),
        (lambda: spaces.records(Point, y=spaces.reals(0, 1)), "cannot call Point: missing .* 'x'"),
        (lambda: spaces.records("Point"), "needs a class or a function"),
        (lambda: spaces.reals(0, 1).map(lambda x, y: x), "cannot call lambda"),
        (lambda: spaces.records(Point, x=spaces.mdps(states=2), y=spaces.policies(states=3)), "in common"),
        (lambda: spaces.fixed(object()), "cannot be stored"),
        (lambda: spaces.fixed(_holds_itself()), "holds itself"),
    ],
)
def test_bad_declarations_name_the_cause(make, message):
    with pytest.raises(tc.InputError, match=message):
        make()
