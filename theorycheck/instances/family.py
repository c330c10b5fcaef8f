"""What the hard families share: their provenance, and the interface that experiments use."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from theorycheck.errors import InputError
from theorycheck.instances.coins import Coins
from theorycheck.instances.floors import samples_needed
from theorycheck.validation import Array, as_array, as_count, as_distributions, as_numbers


@dataclass(frozen=True)
class Provenance:
    """Where each part of a construction comes from. Only what was ``read`` may be quoted as the paper's.

    Args:
        source: The citation.
        read: What was seen in the source's text.
        secondary: What was seen in third-party notes on the source.
        reconstructed: What was rebuilt without the source's equations; its properties are checked
            numerically.
        ours: What was designed or derived for theorycheck.
    """

    source: str
    read: str = ""
    secondary: str = ""
    reconstructed: str = ""
    ours: str = ""


class Family(ABC):
    """A set of MDPs that differ in a hidden hypothesis, and a floor under every learner's average error."""

    provenance: ClassVar[Provenance]

    @property
    @abstractmethod
    def choices(self) -> tuple[int, tuple[int, ...]]:
        """How many values each entry of a hidden hypothesis can take, and its shape."""

    def draw(self, rng: np.random.Generator, trials: int | None = None) -> Array:
        """A uniformly random hypothesis from ``rng``, in the shape of `choices`, or ``trials`` of them."""
        options, shape = self.choices
        return rng.integers(options, size=shape if trials is None else (as_count(trials, "trials"), *shape))

    def _hidden(self, hidden: ArrayLike | None) -> Array:
        options, shape = self.choices
        return as_choices(hidden, "hidden", shape, options)

    @abstractmethod
    def mdp(self, hidden: ArrayLike | None = None) -> Any:
        """The member with the hypothesis ``hidden``, in the shape of `choices`, or by default a fixed one."""

    @abstractmethod
    def floor(self, n: int, /) -> float:
        """No learner with a budget of ``n`` has a smaller average error."""


class DecisionFamily(Family):
    """A discounted family on which a learner sees samples, gives one answer, and is right or wrong."""

    answer: ClassVar[str]
    """What a learner returns: "policy", "Q" or "V"."""
    gamma: float
    epsilon: float

    @property
    def h(self) -> float:
        """The effective horizon 1/(1−γ)."""
        return 1 / (1 - self.gamma)

    def loss(self, hidden: ArrayLike, answer: ArrayLike) -> float:
        """The suboptimality or estimation error of ``answer`` on the member ``hidden``, in closed form.

        An answer is a policy ``[s]`` or ``[s, a]``, a table ``Q[s, a]`` or values ``V[s]``, as the family's
        `answer` says.
        """
        return float(self._losses(hidden, as_numbers(answer, self.answer)[None])[0])

    def error(self, hidden: ArrayLike, answer: ArrayLike) -> float:
        """1 if ``answer`` is wrong on the member ``hidden``, and 0 if not. `floor` bounds its average."""
        return float(self.errors(hidden, as_numbers(answer, self.answer)[None])[0])

    def errors(self, hidden: ArrayLike, answers: ArrayLike) -> Array:
        """`error` for each of ``answers[trial, …]`` on the member ``hidden``, as ``[trial]``."""
        return (self._losses(hidden, as_numbers(answers, self.answer)) > self.epsilon).astype(float)

    @abstractmethod
    def _losses(self, hidden: ArrayLike, answers: Array, /) -> Array:
        """`loss` for each of ``answers[trial, …]``."""

    def samples_needed(self, delta: float) -> int:
        """The least budget at which the floor falls to ``delta``."""
        return samples_needed(self.floor, delta)


class CoinFamily(DecisionFamily):
    """A family for a generative model, each of whose uncertain pairs has two next states."""

    @property
    @abstractmethod
    def coins(self) -> Coins:
        """The uncertain pairs, as coins to be told apart."""

    def floor(self, n: int, /) -> float:
        """The least probability of a wrong answer, with ``n`` samples of each pair."""
        return self.coins.floor(n)


def as_choices(x: ArrayLike | None, name: str, shape: tuple[int, ...], options: int) -> Array:
    """Whole numbers from 0 to ``options`` − 1. One number stands for all entries, and None for 0."""
    array = as_array(0 if x is None else x, name)
    array = as_array(np.full(shape, array) if array.size == 1 else array, name, shape)
    if (wrong := array[(array % 1 != 0) | (array < 0) | (array >= options)]).size:
        raise InputError(f"{name} must hold whole numbers from 0 to {options - 1}, not {wrong[0]:g}")
    return array.astype(np.int64)


def as_stack(answers: Array, name: str, *shapes: tuple[int, ...]) -> Array:
    """``answers[trial, …]``, if each has one of the shapes."""
    if answers.shape[1:] not in shapes:
        raise InputError(f"{name} must have shape {' or '.join(map(str, shapes))}, not {answers.shape[1:]}")
    return answers


def weights_on(actions: Array, policies: Array, states: Array, S: int, A: int) -> Array:
    """The probability ``[trial, i]`` of ``actions[i]`` in ``states[i]`` under each policy."""
    if as_stack(policies, "policy", (S,), (S, A)).ndim == 3:
        return as_distributions(policies, "policy", axes=("trial", "state"))[:, states, actions]
    return (as_choices(policies, "policy", policies.shape, A)[:, states] == actions).astype(float)


def first_action_only(S: int, A: int, states: Any) -> Array:
    """Action sets in which ``states`` offer action 0 alone, and the others offer every action."""
    allowed = np.ones((S, A), dtype=bool)
    allowed[states, 1:] = False
    return allowed
