"""The planner's audit at γ = 1, where a policy is worth its expected total reward and may never end.

Answers are graded against `solve` and `evaluate`. Before a subject is accused, an oracle that shares no code
with those finds the totals again in rationals.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from theorycheck.algorithms.planning import evaluate, solve
from theorycheck.audit import task_draws
from theorycheck.audit.findings import ROUNDING, Call, Finding, Inputs, Random, Trial
from theorycheck.audit.leniency import Leniency
from theorycheck.audit.misreadings import stopping_early
from theorycheck.audit.model_roles import ModelRole, TableRole, model_space
from theorycheck.audit.outputs import Output, Outputs
from theorycheck.audit.settings import Settings
from theorycheck.errors import InputError
from theorycheck.exact import exact_array, exact_data
from theorycheck.exact.data import exact_distributions
from theorycheck.mdp.arrays import from_arrays
from theorycheck.mdp.model import MDP
from theorycheck.oracles.total_reward import best_totals, policy_totals
from theorycheck.validation import Array, floats

_DISCOUNTS = [round(1 - 10**-k, k) for k in range(1, 13)]  # that a solver may put in place of 1


class TotalRewardRole(ModelRole):
    """A planner that returns the ``outputs`` of these ``kinds``, on tasks with such ``loops``."""

    has_slow_reference = True

    def __init__(
        self, kinds: Sequence[str], outputs: Sequence[Output], loops: str, settings: Settings, statement: str
    ) -> None:
        if not settings.rewards[0] <= 0 <= settings.rewards[1]:
            raise InputError(
                "with gamma = 1 the range of rewards must include 0, which a terminal state pays"
            )
        if not settings.only and (settings.states[1] == 1 or settings.rewards == (0, 0)):
            raise InputError(
                "with gamma = 1, one state or no reward leaves every total at 0; widen the range"
            )

        def draw(rng: Random) -> Iterator[Trial]:
            return (Trial({"mdp": task}) for task in task_draws.tasks(settings, loops, rng))

        space = dataclasses.replace(
            model_space(settings),
            build=lambda arrays, *_: from_arrays(arrays[0], arrays[1], 1),
            split=lambda task: ((task.P, task.r), {}, None),
            gamma=None,
            carries_gamma=False,
        )
        reference, parameters = _Totals(kinds, outputs), ["P", "r", "gamma"]
        super().__init__(
            "planner", reference, mdp=space, statement=statement, parameters=parameters, draw=draw
        )
        self.loops = loops

    def given(self, inputs: Inputs, option: str) -> Trial:
        mdp = TableRole.given(self, inputs, option).inputs["mdp"]
        if mdp.allowed is not None:
            raise InputError(f"mdp in `{option}` must offer every action")
        task_draws.optimum(mdp)  # which says where a total is not finite
        return Trial({"mdp": mdp})

    def settled(self, trial: Trial) -> Trial:
        """Simplifying must not leave the tasks that the caller answers for."""
        if trial.refusal or not task_draws.is_fair(trial.inputs["mdp"], self.loops, task_draws.LONGEST):
            raise InputError("the task is outside the audit's domain")
        return trial

    def examine(self, trial: Trial, call: Call) -> Finding:
        finding = super().examine(trial, call)
        if finding.kind == "wrong" and finding.by_value:
            assert isinstance(self.reference, _Totals)
            pi = self.reference.answer_of(trial, finding)
            return finding._replace(cause=_fault_of(trial.inputs["mdp"], pi, finding))
        return finding

    def sweeps(self, trial: Trial) -> float:
        return task_draws.sweeps(trial.inputs["mdp"])

    def leniency(self) -> Leniency:
        return Leniency(self.settings)

    def mistakes(self, inputs: Inputs, finding: Finding) -> Iterator[tuple[str, Inputs]]:
        return iter(())

    def diagnoses(self, inputs: Inputs, finding: Finding) -> Iterator[str]:
        task, got = inputs["mdp"], finding.got

        def miss(Q: Array) -> float:
            return float(np.abs((Q.max(axis=1) if got.ndim == 1 else Q) - got).max())

        if miss(task.r + task.P @ (got if got.ndim == 1 else got.max(axis=1))) <= 1e-6 * finding.error:
            yield "it solves Bellman's equation, which at γ = 1 has other solutions than the best total"
        yield from stopping_early(inputs, finding)  # first, as some discount near 1 fits most slight errors
        for gamma in _DISCOUNTS:
            if miss(solve(MDP(task.P, task.r, gamma)).Q) <= finding.allowed:
                yield f"it uses γ = {gamma} in place of 1"

    def reliefs(self, inputs: Inputs) -> Iterator[tuple[str, Inputs]]:
        return iter(())


class _Totals(Outputs):
    def __init__(self, kinds: Sequence[str], outputs: Sequence[Output]) -> None:
        super().__init__(
            *(
                dataclasses.replace(o, rounding=_rounding, sides=_policy_sides if o.by_value else o.sides)
                for o in outputs
            )
        )
        self.kinds = kinds

    def exact_sides(self, trial: Trial, finding: Finding) -> tuple[Any, Any]:
        task, answer = trial.inputs["mdp"], self.answer_of(trial, finding)
        P, r = _rationals(exact_distributions(task.P)), _rationals(exact_data(task.r))
        kind, V = self.kinds[finding.output], best_totals(P, r)
        expected = exact_array(r + P @ V if kind == "q" else V)
        got = _worth(task, answer) if kind == "policy" else exact_data(answer)
        if kind == "shifted-values":
            got = got - ((got - expected).max() + (got - expected).min()) / 2
        return got[finding.entry], expected[finding.entry]


def _rationals(table: Array) -> Array:
    return np.array([x.value for x in table.flat], dtype=object).reshape(table.shape)


def _worth(task: MDP, pi: Array) -> Array:
    """A policy's exact totals. Where the best total is finite, rewards that never stop lose without limit."""
    P, r, pi = map(_rationals, (exact_distributions(task.P), exact_data(task.r), exact_distributions(pi)))
    V, endless = policy_totals(P, r, pi)
    return exact_array(np.where(endless, -np.inf, V))


def _policy_sides(inputs: Inputs, pi: Array) -> tuple[Array, Array]:
    task = inputs["mdp"]
    try:
        worth = evaluate(task, pi).V
    except InputError:  # from some state its rewards never stop
        worth = floats(_worth(task, pi))
    return worth, task_draws.optimum(task).V


def _rounding(inputs: Inputs, expected: Array) -> float:
    task = inputs["mdp"]
    size = max(np.abs(expected).max(), np.abs(task.r).max())
    return float(ROUNDING * task_draws.optimum(task).horizon * (1 + task.S**0.5 / 2) * size)


def _fault_of(task: MDP, pi: Array, finding: Finding) -> str:
    """What a policy that is worth too little does, if it is plain."""
    if np.isinf(finding.error):
        return "its policy may never end, and then loses for ever"
    best = task_draws.optimum(task)
    if best.gaps[pi > 0].max() <= _rounding({"mdp": task}, best.V):
        return (
            "its policy is greedy, but goes round a loop for ever where that ties with the way out; "
            "among the best actions, take one that leads nearer the end"
        )
    return ""
