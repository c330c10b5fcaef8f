"""The parts of a lesson: a question to predict, proofs as chains, a figure and an exercise."""

import dataclasses
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from theorycheck.engine.lessons import Chain
from theorycheck.engine.rates import Plot
from theorycheck.mdp.model import MDP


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
