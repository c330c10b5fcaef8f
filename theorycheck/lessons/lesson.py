"""The parts of a lesson: a model, a question to predict, proofs as chains, a figure and an exercise."""

import dataclasses
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from theorycheck.engine.cases import encode
from theorycheck.engine.lessons import Chain
from theorycheck.engine.rates import Plot
from theorycheck.mdp.model import MDP, FiniteHorizonMDP

_MOST_PAIRS = 24  # in a model whose table is worth reading


@dataclass(frozen=True)
class Scene:
    """The ``models`` of a lesson by name, what they are in words, and the ``notation`` for any such model."""

    story: str
    models: Mapping[str, MDP | FiniteHorizonMDP]
    notation: str

    def worked(self, mdp: MDP | None) -> dict[str, Any]:
        """The models as a stored case. A reader's own takes their place, and is left out if it is large."""
        if mdp is None:
            return {"story": self.story, "models": encode(self.models), "notation": self.notation}
        models = {"the model": mdp} if mdp.S * mdp.A <= _MOST_PAIRS else {}
        return {"story": "", "models": encode(models), "notation": self.notation}


@dataclass(frozen=True)
class Question:
    """Something to predict. ``options`` says why each is right or wrong, and ``answer`` is a position."""

    question: str
    options: Mapping[str, str]
    answer: int

    def worked(self) -> dict[str, Any]:
        return {**vars(self), "options": list(self.options), "reasons": list(self.options.values())}


@dataclass(frozen=True)
class Exercise:
    """A question with a number for an answer, which ``answer()`` computes."""

    question: str
    answer: Callable[[], float]
    solution: str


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
    proves: Sequence[str] = ()
    """The claims that a chain here proves by the prover's own argument. A reader is shown only the chain."""
    scene: Scene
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
            "scene": self.scene.worked(mdp),
            "predict": self.predict.worked(),
            "chains": [chain.worked(mdp) for chain in self.chains],
            "figure": self.figure.worked() if figure else None,
            "exercise": {**vars(self.exercise), "answer": float(self.exercise.answer())},
        }
