"""Trials of a learner on a hard family, each against a hidden hypothesis of its own."""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from theorycheck.algorithms.batch import solve_batch
from theorycheck.algorithms.generative import model_based, sample_counts
from theorycheck.algorithms.offline import empirical_kernel, offline_dataset, vi_lcb
from theorycheck.algorithms.online import mvp, ucb_vi, ucbvi, uniform_play
from theorycheck.algorithms.q_learning import q_learning
from theorycheck.algorithms.robust import robust_model_based
from theorycheck.errors import InputError
from theorycheck.instances.episodic import EpisodicFamily
from theorycheck.instances.family import DecisionFamily, as_stack
from theorycheck.instances.offline import OfflinePair
from theorycheck.instances.robust import RobustPair
from theorycheck.instances.stochastic_approximation import FourStates, RewardProcess
from theorycheck.mdp.model import MDP
from theorycheck.sweeps.interfaces import Samples, Simulator, missed_episodes
from theorycheck.validation import Array, as_array, as_numbers

Hard = DecisionFamily | EpisodicFamily | FourStates | RewardProcess

_EPISODIC: dict[str, Any] = {"ucb-vi": ucb_vi, "ucbvi": ucbvi, "mvp": mvp, "uniform": uniform_play}
_ALGORITHMS = {"plug-in": model_based, "q-learning": q_learning, "vi-lcb": vi_lcb, **_EPISODIC}
_FIXED = {"trials", "seed", "samples", "episodes", "every", "history", "iterates", "allowed"}


@dataclass(frozen=True)
class Learner:
    """A built-in learner's name or a user's function, and the keywords to call it with."""

    rule: str | Callable[..., Any]
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """What plots call it."""
        return self.rule if isinstance(self.rule, str) else getattr(self.rule, "__name__", "your learner")

    def check(self, family: Hard) -> None:
        """Refuse a learner that cannot run on the family, and options that it does not take."""
        if callable(self.rule):
            try:
                inspect.signature(self.rule).bind(None, **self.options)
            except TypeError as error:
                raise InputError(f"the learner must take one argument and its options: {error}") from None
        elif self.rule not in built_in(family):
            names = ", ".join(built_in(family))
            raise InputError(
                f"learner must be a function or, on this family, one of {names}; not {self.rule!r}"
            )
        elif unknown := set(self.options) - (known := _options(self.rule, family)):
            offer = ", ".join(sorted(known)) or "none"
            raise InputError(f"{self.rule} has no option {min(unknown)!r} here; its options are: {offer}")

    def outcomes(self, family: Hard, budget: int, trials: int, seed: int) -> Array:
        """Each trial's error, its share of episodes missed, or its squared error at the hard state."""
        rng = np.random.default_rng(seed)
        if isinstance(family, FourStates | RewardProcess):
            mdp, s = family.mdp(), family.hard_state
            V = as_array(as_stack(self._answers(family, mdp, "V", budget, trials, rng), "V", (mdp.S,)), "V")
            return (V[:, s] - family.values()[s]) ** 2
        hidden, repeats = family.draw(rng, trials), np.ones(trials, int)
        if isinstance(self.rule, str):
            # A built-in keeps nothing between trials, so equal hypotheses can share a call.
            hidden, repeats = _grouped(hidden)
        found = []
        for truth, count in zip(hidden, repeats.tolist(), strict=True):
            if isinstance(family, EpisodicFamily):
                found.append(self._missed(family, truth, budget, count, rng))
            else:
                answers = self._answers(family, family.mdp(truth), family.answer, budget, count, rng)
                found.append(family.errors(truth, answers))
        return np.concatenate(found)

    def _answers(
        self, family: Hard, mdp: MDP, kind: str, n: int, trials: int, rng: np.random.Generator
    ) -> Array:
        run: dict[str, Any] = {"trials": trials, "seed": int(rng.integers(2**63))}
        ball: Any = (family.sigma, family.divergence) if isinstance(family, RobustPair) else ()
        if isinstance(family, OfflinePair):
            data = functools.partial(offline_dataset, mdp, family.behaviour, n, **run)
        else:
            data = functools.partial(sample_counts, mdp, samples=n, **run)
        if callable(self.rule):
            seen = (Samples(c, mdp.r, mdp.gamma, mdp.offered, rng.spawn(1)[0], *ball) for c in data())
            answers = [_as_answer(self.rule(samples, **self.options), kind) for samples in seen]
            return as_numbers(answers, f"the learner's {kind}")
        if self.rule == "vi-lcb":
            return vi_lcb(data(), mdp.r, mdp.gamma, **self.options).policy
        if self.rule == "q-learning":
            learnt = q_learning(mdp, steps=n, **run, **self.options)
            return learnt.Q.argmax(axis=-1) if kind == "policy" else getattr(learnt, kind)
        if isinstance(family, OfflinePair):
            rewards = np.broadcast_to(mdp.r, (trials, *mdp.r.shape))
            return solve_batch(empirical_kernel(data()), rewards, mdp.gamma).policy
        plan: Any = robust_model_based if ball else model_based
        return getattr(plan(mdp, *ball, samples=n, **run, **self.options), kind)

    def _missed(
        self, family: EpisodicFamily, truth: Array, K: int, trials: int, rng: np.random.Generator
    ) -> Array:
        mdp = family.mdp(truth)
        if callable(self.rule):
            env = Simulator(mdp, family.key_move(truth), K, rng)
            self.rule(env, **self.options)
            return np.array([missed_episodes(env) / K])
        seed = int(rng.integers(2**63))
        run = _EPISODIC[self.rule](mdp, episodes=K, trials=trials, seed=seed, every=K, **self.options)
        return np.clip(run.regret[:, 0] / (family.gap * K), 0, 1)  # rounding can pass either end


def built_in(family: Hard) -> list[str]:
    """The names of the learners that run on a family. The first is its default."""
    if isinstance(family, EpisodicFamily):
        return list(_EPISODIC)
    return ["plug-in", "vi-lcb" if isinstance(family, OfflinePair) else "q-learning"]


def _grouped(stack: Array) -> tuple[Array, Array]:
    """The distinct entries and their counts. ``np.unique`` along an axis holds the GIL for far longer."""
    rows = stack.reshape(len(stack), -1)
    order = np.lexsort(rows.T)
    starts = np.flatnonzero(np.append(True, np.diff(rows[order], axis=0).any(axis=1)))
    return stack[order[starts]], np.diff(starts, append=len(stack))


def _as_answer(answer: Any, kind: str) -> Array:
    if answer is None:
        raise InputError(f"the learner returned None; on this family it must return its {kind}")
    return as_numbers(answer, f"the learner's {kind}").copy()


def _options(name: str, family: Hard) -> set[str]:
    if name == "plug-in" and isinstance(family, OfflinePair | RobustPair):
        return {"steps"} if isinstance(family, RobustPair) else set()
    parameters = inspect.signature(_ALGORITHMS[name]).parameters.values()
    return {p.name for p in parameters if p.kind is p.KEYWORD_ONLY and p.default is not p.empty} - _FIXED
