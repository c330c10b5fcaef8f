"""Every step of every lesson's proof survives the search, and every dropped assumption breaks a step."""

import json
import math

import pytest

from theorycheck.claims import catalogue
from theorycheck.lessons import LESSONS

pytestmark = pytest.mark.theory

CHAINS = {chain.name: chain for lesson in LESSONS for chain in lesson.chains}
claims = [
    chain.with_options(id=f"lesson.{name}", cases=chain.cases or 1000) for name, chain in CHAINS.items()
]

# The step whose stated reason is the dropped assumption.
USED_AT = {
    "contraction": {"probabilities": 4},
    "improvement": {"greedy": 1},
    "simulation": {"bounded-rewards": 4},
    "total-variance": {"own-values": 3},
    "overestimation": {"unbiased": 1},
    "random-play": {"blind": 2},
    "pigeonhole": {"decay": 1},
    "optimism": {"bonus": 4, "noiseless-rewards": 2},
    "pessimism": {"penalty": 1, "coverage": 4},
    "two-points": {"data-only": 1},
    "plateau": {"bounded-rewards": 2},
    "natural-step": {"natural": 2},
    "weak-duality": {"ball": 3},
    "strong-duality": {"whole-budget": 2},
    "tilting": {"temperature": 1},
    "vpo": {"reference": 1, "calibration": 2},
}

CLOSED_FORMS = {
    "contraction": math.ceil(math.log(100) / math.log(1 / 0.9)),
    "simulation": 10 - 1 / (1 - 0.9 * 0.99),
    "overestimation": 7 / 8 - 1 / 8,
    "exploration": 4**5,
    "optimism": 10 * math.sqrt(1 / 400),
    "pessimism": 1 / 0.08,
    "two-points": 0.4**3 + 3 * 0.4**2 * 0.6,
    "gradients": 1 / (1 + math.exp(-2)),
    "duality": 0.7 * 4,
    "preferences": 9 / 10,
}


@pytest.mark.parametrize("name", CHAINS)
def test_the_example_holds_and_breaks_where_an_assumption_is_used(name):
    runs = CHAINS[name].worked()["runs"]
    assert {run["drop"]: run["broken"] for run in runs} == {"": None, **USED_AT[name]}
    first, *steps = runs[0]["lines"]
    assert sum(line["slack"] for line in steps) == pytest.approx(abs(steps[-1]["value"] - first["value"]))


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.name)
def test_a_lesson_is_about_real_claims_and_has_the_right_answer(lesson):
    assert {claim.id for claim in catalogue(*lesson.claims)} == set(lesson.claims) >= set(lesson.proves)
    worked = json.loads(json.dumps(lesson.worked(), allow_nan=False))
    assert worked["exercise"]["answer"] == pytest.approx(CLOSED_FORMS[lesson.name], rel=1e-9)
    assert len({json.dumps(frame) for frame in worked["figure"]["frames"]}) == math.prod(
        map(len, lesson.figure.sliders.values())
    )
