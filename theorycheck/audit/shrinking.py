"""Handing a failing case to the engine's simplifier, inside a domain no harder than the case itself."""

from collections.abc import Callable

import numpy as np

from theorycheck import spaces
from theorycheck.audit.roles import Inputs
from theorycheck.audit.settings import Settings
from theorycheck.engine.simplify import Simplifier
from theorycheck.errors import InputError
from theorycheck.mdp.model import MDP, FiniteHorizonMDP
from theorycheck.spaces.domain import Domain, Point

_BUDGET = 600


def simplest(
    inputs: Inputs, fails: Callable[[Inputs], bool], settings: Settings, rng: np.random.Generator
) -> Inputs:
    """The simplest case found on which ``fails`` is still true. It may raise `Spent` to end the search."""

    least = min(_rarest(inputs), 1e-6) * (1 - 1e-9)

    def score(point: Point) -> float:
        case = point.inputs()
        try:
            return 1.0 if _rarest(case) >= least and fails(case) else -1.0
        except InputError:  # the reference refuses it, as it does a dataset with no transition
            return -1.0

    start = Domain(_spaces(inputs, settings)).point(inputs)
    return Simplifier(score, rng, _BUDGET).run(start).inputs()


def _rarest(inputs: Inputs) -> float:
    return float(inputs["mdp"].P[inputs["mdp"].P > 0].min()) if "mdp" in inputs else 1.0


def _spaces(inputs: Inputs, settings: Settings) -> dict[str, spaces.Space]:
    """A space for each input. The name of an input says what it is, in every role."""
    mdp = inputs.get("mdp")
    table = mdp.offered if mdp else next(x for x in inputs.values() if isinstance(x, np.ndarray))
    finite, (S, A) = isinstance(mdp, FiniteHorizonMDP), (*table.shape, 1)[:2]
    states, actions = (min(settings.states[0], S), S), (min(settings.actions[0], A), A)

    def around(x: np.ndarray, lo: float = -np.inf, hi: float = np.inf) -> tuple[float, float]:
        """From 0 to the entries of ``x``, rounded outwards to powers of ten."""
        least, most = (np.sign(v) * 10.0 ** np.ceil(np.log10(max(abs(v), 1))) for v in (np.min(x), np.max(x)))
        return min(max(min(least, 0), lo), np.min(x)), max(min(max(most, 0), hi), np.max(x))

    def discounts(gamma: float) -> tuple[float, float]:
        return min(settings.gamma[0], gamma), max(gamma, min(0.5, settings.gamma[1]))

    def space(name: str, x: np.ndarray) -> spaces.Space:
        if isinstance(x, MDP):
            rewards = around(x.r, *settings.rewards)
            return spaces.mdps(states=states, actions=actions, gamma=discounts(x.gamma), rewards=rewards)
        if isinstance(x, FiniteHorizonMDP):
            return spaces.finite_horizon_mdps(
                states=states,
                actions=actions,
                horizon=(min(settings.horizon[0], x.H), x.H),
                rewards=around(x.r, *settings.rewards),
                stationary=x.stationary,
            )
        match name:
            case "policy" if x.dtype.kind == "i":
                return spaces.policies(deterministic=True, steps=finite)
            case "policy":
                return spaces.policies(least=min(x.min(), 1e-3 / A), steps=finite)
            case "rho":
                return spaces.distributions()
            case "counts" | "visits":
                axes = ("S", "A", "S")[: x.ndim]
                return spaces.arrays(*axes, values=(0, max(x.max(), 1)), whole=True, S=states, A=actions)
            case "H":
                return spaces.integers(min(settings.horizon[0], int(x)), int(x))
            case "gamma":
                return spaces.discounts(*discounts(float(x)))
            case "sigma":
                return spaces.reals(0, max(float(x), 1))
            case "Q" if "counts" in inputs:
                return spaces.q_functions()
            case "r":
                return spaces.rewards(values=around(x, *settings.rewards))
        if np.ndim(x) == 0:
            return spaces.fixed(x)
        return spaces.arrays(*("S", "A")[: x.ndim], values=around(x), S=(1, S))

    return {name: space(name, x) for name, x in inputs.items()}
