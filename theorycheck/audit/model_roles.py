"""Roles whose subjects take the tables of an MDP, in the caller's layout, or meet it as an environment."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from theorycheck import spaces
from theorycheck.algorithms.planning import solve
from theorycheck.audit.draws import has_ties, without_ties
from theorycheck.audit.findings import ROUNDING, Finding, Inputs, Trial
from theorycheck.audit.leniency import Leniency, ModelLeniency
from theorycheck.audit.misreadings import misreadings
from theorycheck.audit.outputs import Outputs
from theorycheck.audit.roles import Role
from theorycheck.audit.settings import Settings
from theorycheck.errors import InputError
from theorycheck.mdp.arrays import layout_axes
from theorycheck.mdp.model import MDP, FiniteHorizonMDP
from theorycheck.validation import Array

Diagnosis = Callable[[Inputs, Finding], Iterable[str]]

ANY_SIZE = (-1e200, 1e200)
"""The range of an input that has no bound but that floats must hold it."""


class TableRole(Role):
    """A role with tables among its arguments, which the caller's ``layout`` and ``reward_layout`` turn.

    ``kernel`` names the argument ``[s, a, s']``, and ``rewards`` the argument ``[s, a]``.
    """

    def __init__(self, *role: Any, kernel: str = "", rewards: str = "", **keywords: Any) -> None:
        super().__init__(*role, **keywords)
        self.kernel, self.rewards = kernel, rewards

    def arguments(self, inputs: Inputs) -> dict[str, Any]:
        named = super().arguments(inputs)
        if self.kernel:
            named[self.kernel] = laid_out(named[self.kernel], self.settings.layout)
        if self.rewards and self.settings.reward_layout == "AS":
            named[self.rewards] = np.swapaxes(named[self.rewards], -1, -2)
        return named

    def sweeps(self, trial: Trial) -> float:
        return 1

    def is_telling(self, inputs: Inputs) -> bool:
        return super().is_telling(inputs) or self.settings.states[1] == 1


class ModelRole(TableRole):
    """A role with the input ``mdp``, which the subject gets as ``P``, ``r``, and ``gamma`` or ``H``.

    ``stationary`` is None for a discounted model. Otherwise the horizon is finite, and it says whether one
    table serves every step. A job that can be done ``by_programming`` is allowed the error of an LP solver.
    """

    def __init__(
        self,
        *role: Any,
        stationary: bool | None = None,
        by_programming: bool = False,
        diagnose: Diagnosis = lambda *_: (),
        **keywords: Any,
    ) -> None:
        super().__init__(*role, kernel="P", rewards="r", **keywords)
        self.stationary, self.by_programming, self.diagnose = stationary, by_programming, diagnose

    def given(self, inputs: Inputs, option: str) -> Trial:
        trial, kind = super().given(inputs, option), MDP if self.stationary is None else FiniteHorizonMDP
        if type(inputs["mdp"]) is not kind or inputs["mdp"].allowed is not None:
            raise InputError(f"mdp in `{option}` must be a {kind.__name__} that offers every action")
        return trial

    def could_fail(self, trial: Trial, finding: Finding) -> bool:
        outputs = self.reference.outputs if isinstance(self.reference, Outputs) else ()
        if not outputs or not all(output.by_value for output in outputs):
            return True
        mdp = trial.inputs["mdp"]
        opposite = mdp.replace(r=-mdp.r) if isinstance(mdp, MDP) else FiniteHorizonMDP(mdp.P, -mdp.r, mdp.H)
        try:
            worst = solve(opposite).policy
        except InputError:  # with γ = 1, some policy loses for ever, or nearly so
            return True
        got, expected = outputs[0].sides(trial.inputs, outputs[0].read(trial.inputs, worst))
        return bool(np.abs(got - expected).max() > finding.allowed)

    def arguments(self, inputs: Inputs) -> dict[str, Any]:
        mdp = inputs["mdp"]
        if self.stationary is None:
            return super().arguments({**inputs, "P": mdp.P, "r": mdp.r, "gamma": mdp.gamma})
        step = 0 if self.stationary else slice(None)
        return super().arguments({**inputs, "P": mdp.P[step], "r": mdp.r[step], "H": mdp.H})

    def shapes(self, inputs: Inputs) -> list[tuple[int, ...]]:
        return [x.P.shape if name == "mdp" else np.shape(x) for name, x in inputs.items()]

    def sweeps(self, trial: Trial) -> float:
        # Value iteration gains a factor e in each effective horizon, and e³⁰ spans the digits of a float.
        return 30 * trial.inputs["mdp"].h if self.stationary is None else 1

    def measures(self, trial: Trial) -> Iterator[tuple[str, Any]]:
        mdp = trial.inputs["mdp"]
        yield from (("states", mdp.S), ("actions", mdp.A))
        yield ("γ", mdp.gamma) if self.stationary is None else ("H", mdp.H)
        yield "rewards", mdp.r
        yield from super().measures(Trial({name: x for name, x in trial.inputs.items() if name != "mdp"}))

    def leniency(self) -> Leniency:
        return ModelLeniency(self.settings, self.stationary is None, self.by_programming)

    def mistakes(self, inputs: Inputs, finding: Finding) -> Iterator[tuple[str, Inputs]]:
        yield from super().mistakes(inputs, finding)
        # Misread rewards can make every policy optimal, which would explain any.
        for cause, model in misreadings(inputs["mdp"], of_rewards=not finding.by_value):
            yield cause, {**inputs, "mdp": model}

    def diagnoses(self, inputs: Inputs, finding: Finding) -> Iterable[str]:
        return self.diagnose(inputs, finding)

    def reliefs(self, inputs: Inputs) -> Iterator[tuple[str, Inputs]]:
        if self.stationary is None and has_ties(inputs["mdp"], 1e-12):
            cause = (
                "it hangs only while actions tie, as when it cycles between policies; "
                "switch only for a clear gain"
            )
            yield cause, {**inputs, "mdp": without_ties(inputs["mdp"])}


class EnvironmentRole(ModelRole):
    """A role whose subject meets the model as a Gymnasium environment, seeded by the input ``seed``."""

    def __init__(self, *role: Any, **keywords: Any) -> None:
        from theorycheck.audit.environment import in_environment

        super().__init__(*role, **keywords, seed=spaces.integers(0, 10**6))
        self.adapter = in_environment

    def measures(self, trial: Trial) -> Iterator[tuple[str, Any]]:
        return super().measures(Trial({name: x for name, x in trial.inputs.items() if name != "seed"}))


def model_space(settings: Settings, stationary: bool | None = None) -> spaces.Space:
    """The models that the caller's options allow. ``stationary`` is as in `ModelRole`."""
    shared: Any = {"states": settings.states, "actions": settings.actions, "rewards": settings.rewards}
    if stationary is None:
        return spaces.mdps(**shared, gamma=settings.gamma)
    return spaces.finite_horizon_mdps(**shared, horizon=settings.horizon, stationary=stationary)


def count_space(settings: Settings, *axes: str) -> spaces.Space:
    """Tables of counts, as large as floats can hold."""
    return spaces.arrays(*axes, values=(0, 2**53), whole=True, S=settings.states, A=settings.actions)


def value_rounding(inputs: Inputs, expected: Array) -> float:
    """What rounding can leave in values: it grows with the horizon, and slowly with the states."""
    mdp = inputs["mdp"]
    steps = mdp.h if isinstance(mdp, MDP) else mdp.H
    return float(ROUNDING * steps * (1 + mdp.S**0.5 / 2) * max(np.abs(expected).max(), np.abs(mdp.r).max()))


def laid_out(table: Array, layout: str) -> Array:
    """A table ``[…, s, a, s']`` in ``layout``, or the other way round."""
    return np.moveaxis(table, [axis - 3 for axis in layout_axes(layout)], [-3, -2, -1])
