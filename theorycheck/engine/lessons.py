"""Lessons: proofs as chains of checked lines, with a figure, a question and an exercise.

A chain is a function of a case that returns its lines, each with its value. Every line is held against the
one before it, so the same function gives a reader live numbers and gives the search a claim to attack.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from theorycheck.engine.claims import Claim, Variant
from theorycheck.engine.probe import Probe
from theorycheck.engine.rates import Plot
from theorycheck.engine.relations import Relation, Unmet
from theorycheck.errors import InputError
from theorycheck.mdp.model import MDP
from theorycheck.spaces.library import fixed
from theorycheck.spaces.space import Space

MOST_STATES = 1000
"""The largest model that a chain is worked on."""


@dataclass(frozen=True)
class Line:
    """``sign formula``, with the formula's value (a number or an array) and the reason for the sign."""

    sign: str
    formula: str
    value: Any
    why: str = ""


@dataclass(frozen=True)
class Drop:
    """An assumption taken away, by passing ``changes`` to the chain's function."""

    name: str
    text: str
    changes: Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Chain:
    """A proof. ``example(mdp)`` gives the case that a reader sees, and ``spaces`` those that are searched.

    ``model`` is the default for ``mdp``; a chain with none is about something else, and gets None.
    """

    name: str
    title: str
    setting: str
    function: Callable[..., Sequence[Line]]
    spaces: Mapping[str, Space]
    example: Callable[[Any], dict[str, Any]]
    drops: Sequence[Drop]
    model: MDP | None = None
    cases: int = 1000

    def as_claim(self) -> Claim:
        """The claim that every step holds. Each dropped assumption is a broken variant of it."""
        return Claim(
            function=functools.partial(_steps, self.function),
            spaces=self.spaces,
            id=f"lesson.{self.name}",
            title=self.title,
            statement=self.setting,
            variants=[Variant(drop.name, **drop.changes) for drop in self.drops],
            cases=self.cases,
        )

    def worked(self, mdp: MDP | None = None) -> dict[str, Any]:
        """The lines with their numbers: first as proved, and then with each assumption dropped."""
        if mdp is not None and mdp.S > MOST_STATES:
            raise InputError(f"a lesson takes a model of up to {MOST_STATES:,} states, not {mdp.S:,}")
        inputs = self.example(self.model and (mdp or self.model))
        runs = [
            {"drop": drop.name, "text": drop.text, **self._run(inputs, drop.changes)}
            for drop in (Drop("", "", {}), *self.drops)
        ]
        return {"title": self.title, "setting": self.setting, "runs": runs}

    def _run(self, inputs: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
        """Every entry is checked. The one shown is where a step first breaks, or else the largest."""
        try:
            lines = self.function(**{**inputs, **changes})
        except Unmet:
            return {"lines": [], "entry": [], "broken": None}
        values = np.array(np.broadcast_arrays(*(line.value for line in lines)), dtype=float)
        on_case = dataclasses.replace(self.as_claim(), spaces={k: fixed(v) for k, v in inputs.items()})
        steps = itertools.pairwise(values)
        failures = [
            _failure(on_case, inputs, a, line.sign, b) for line, (a, b) in zip(lines[1:], steps, strict=True)
        ]
        broken = next((i for i, failure in enumerate(failures, 1) if failure is not None), None)
        entry = failures[broken - 1] if broken else np.unravel_index(values[0].argmax(), values[0].shape)
        shown = [float(value[entry]) for value in values]
        worked = [
            {"sign": line.sign, "formula": line.formula, "why": line.why, "value": now, "holds": bad is None}
            | {"slack": _slack(before, line.sign, now)}
            for line, before, now, bad in zip(
                lines, [shown[0], *shown], shown, [None, *failures], strict=False
            )
        ]
        return {"lines": worked, "entry": list(map(int, entry or ())), "broken": broken}


@dataclass(frozen=True)
class Question:
    """Something to predict before reading on. ``answer`` is a position in ``options``."""

    question: str
    options: Sequence[str]
    answer: int
    why: str


@dataclass(frozen=True)
class Exercise:
    """A question with a number for an answer, which ``answer()`` computes."""

    question: str
    answer: Callable[[], float]
    solution: str
    tolerance: float = 0.01
    """How far off a right answer may be, relative to the true one."""


@dataclass(frozen=True)
class Figure:
    """``frame(*values)`` gives a plot and a sentence about it, for one value of each slider."""

    caption: str
    frame: Callable[..., tuple[Plot, str]]
    sliders: Mapping[str, Sequence[float]]
    same_axes: bool = True

    def worked(self) -> dict[str, Any]:
        """Every frame, with the last slider varying fastest."""
        frames = itertools.starmap(self.frame, itertools.product(*self.sliders.values()))
        return {
            "caption": self.caption,
            "same_axes": self.same_axes,
            "sliders": [{"label": label, "values": list(values)} for label, values in self.sliders.items()],
            "frames": [{"plot": dataclasses.asdict(plot), "says": says} for plot, says in frames],
        }


@dataclass(frozen=True, kw_only=True)
class Lesson:
    """The intuition behind some claims. Its texts may hold LaTeX between dollars."""

    name: str
    title: str
    claims: Sequence[str]
    idea: str
    predict: Question
    chains: Sequence[Chain]
    figure: Figure
    takeaway: str
    exercise: Exercise

    def worked(self, mdp: MDP | None = None, *, figure: bool = True) -> dict[str, Any]:
        """The lesson with all its numbers, as JSON data. ``mdp`` has rewards in [0, 1] and every action."""
        return {
            **{name: getattr(self, name) for name in ("name", "title", "idea", "takeaway")},
            "claims": list(self.claims),
            "predict": dataclasses.asdict(self.predict),
            "chains": [chain.worked(mdp) for chain in self.chains],
            "figure": self.figure.worked() if figure else None,
            "exercise": {**vars(self.exercise), "answer": float(self.exercise.answer())},
        }


def _steps(function: Callable[..., Sequence[Line]], /, **inputs: Any) -> list[Relation]:
    """The steps of a chain. Each is a kind of its own, so the search must reach all of them."""
    return [
        Relation(
            a.value, b.sign, b.value, {f"step {i}": np.any(a.value != 0) or np.any(b.value != 0)}, f"step {i}"
        )
        for i, (a, b) in enumerate(itertools.pairwise(function(**inputs)), 1)
    ]


def _failure(claim: Claim, inputs: dict[str, Any], lhs: Any, sign: str, rhs: Any) -> tuple[int, ...] | None:
    """The worst entry of a step that fails on a case, by the engine's tolerance for that case."""
    probe = Probe(dataclasses.replace(claim, function=lambda **_: Relation(lhs, sign, rhs)))
    point = claim.domain.point(inputs)
    worst = probe.worst(point)
    return worst[2] if worst and probe.read(point).score > 0 else None


def _slack(before: float, sign: str, after: float) -> float:
    """What a step gives away. It is negative where the step fails."""
    gap = {"<=": after - before, ">=": before - after}.get(sign, -abs(after - before))
    return gap if abs(gap) > 1e-9 * max(1, abs(before)) else 0.0
