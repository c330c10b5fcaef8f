"""Audits of learners, which see a model only through a Gymnasium environment.

A learner's answer is noisy, so these audits look for gross errors on tiny models. A subject is accused only
if its error survives sixteen times the budget without shrinking, and then eight more independent runs.
"""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from theorycheck import spaces
from theorycheck.algorithms.planning import solve
from theorycheck.audit.draws import within
from theorycheck.audit.findings import Call, Finding, Inputs, Random, Trial, misconduct
from theorycheck.audit.model_roles import EnvironmentRole, model_space
from theorycheck.audit.outputs import Output, Outputs
from theorycheck.audit.planning import Returns, outputs_of
from theorycheck.audit.settings import Settings, choice
from theorycheck.audit.subject import Function
from theorycheck.engine.results import Result
from theorycheck.mdp.model import MDP, FiniteHorizonMDP
from theorycheck.validation import Array, as_count

_REPEATS = 8  # further runs that must all miss, so that bad luck alone accuses no learner


def learner(
    fn: Function, *, returns: Returns = "q", steps: int = 5000, terminal_states: bool = False, **options: Any
) -> Result:
    """Audit ``fn(env, gamma, steps)``, which learns Q*, V* or an optimal policy from ``steps`` steps.

    Args:
        fn: Takes a Gymnasium environment, whose episodes end by termination and by truncation, the discount
            and the number of steps that it may take.
        returns: "q" ``[s, a]``, "values" ``[s]`` or "policy" (``[s]`` or ``[s, a]``), or a tuple of these.
        steps: The budget of a first run.
        terminal_states: Whether the learner may assume that an episode terminates only in an observation of
            its own, from which nothing follows.
        **options: As for `planner`.
    """
    settings = Settings.of(options, **_DEFAULTS, gamma=(0, 0.5), rewards=(-1, 1))
    choice(terminal_states, "terminal_states", (True, False))

    def draw(rng: Random) -> Iterator[Trial]:
        for mdp, limit, noise, disguise in _probes(settings, rng):
            if not (disguise and terminal_states):
                gamma = min(max(mdp.gamma, settings.gamma[0]), settings.gamma[1])
                inputs = {
                    "mdp": mdp.replace(gamma=gamma),
                    "limit": limit,
                    "noise": noise,
                    "disguise": disguise,
                }
                yield Trial({**inputs, "seed": int(rng.integers(10**6))})

    role = _Learning(
        "learner",
        returns,
        mdp=model_space(settings),
        limit=spaces.integers(1, 10),
        noise=spaces.choices(0.0, 0.5),
        disguise=spaces.choices(False, True),
        parameters=("env", "gamma", "steps"),
        draw=draw,
        budget=as_count(steps, "steps", 1),
    )
    keywords = {"returns": returns, "steps": steps, "terminal_states": terminal_states, **options}
    return role.run(fn, settings, keywords)


def finite_learner(
    fn: Function, *, returns: Returns = "policy", episodes: int = 1000, **options: Any
) -> Result:
    """Audit ``fn(env, H, episodes)``. Its answer has a leading axis for the step, and is judged at t = 0.

    Args:
        fn: Takes a Gymnasium environment with rewards in [0, 1], the horizon and the number of episodes. An
            episode is truncated after H steps, and may terminate sooner.
        returns: "policy" ``[t, s]``, "values" ``[t, s]`` or "q" ``[t, s, a]``, or a tuple of these.
        episodes: The budget of a first run.
        **options: As for `planner`.
    """
    settings = Settings.of(options, **_DEFAULTS, rewards=(0, 1))

    def draw(rng: Random) -> Iterator[Trial]:
        for mdp, limit, noise, disguise in _probes(settings, rng):
            if not disguise:
                model = FiniteHorizonMDP(mdp.P, mdp.r, within(min(limit, 5), settings.horizon, rng))
                yield Trial({"mdp": model, "noise": noise, "seed": int(rng.integers(10**6))})

    role = _Learning(
        "finite_learner",
        returns,
        mdp=model_space(settings, stationary=True),
        noise=spaces.choices(0.0, 0.5),
        parameters=("env", "H", "episodes"),
        stationary=True,
        draw=draw,
        budget=as_count(episodes, "episodes", 1),
    )
    return role.run(fn, settings, {"returns": returns, "episodes": episodes, **options})


_DEFAULTS = {"epsilon": 0.0, "relative": 0.05, "timeout": 60.0, "cases": 20}


class _Learning(EnvironmentRole):
    def __init__(self, name: str, returns: Returns, *, budget: int, **keywords: Any) -> None:
        outputs = Outputs(*map(_at_the_start, outputs_of(returns, ("q", "values", "policy"))))
        statement = "learns the optimal values or policy through a Gymnasium environment"
        super().__init__(name, outputs, statement=statement, **keywords)
        self.budget = budget

    def examine(self, trial: Trial, call: Call) -> Finding:
        inputs, findings = trial.inputs, []
        for run_number, factor in enumerate([1, 4, 16, *[4] * _REPEATS]):
            findings.append(self._run(inputs, call, factor * self.budget, run_number))
            if findings[-1].kind != "wrong":
                return findings[-1]
            if factor == 16 and findings[2].error < 0.9 * findings[1].error and not _spread(inputs):
                return Finding("undecided", f"it is still converging; give it more {self.parameters[-1]}")
        message = (
            f"It missed in all {len(findings)} runs, with up to {16 * self.budget:,} {self.parameters[-1]}"
        )
        return findings[2]._replace(message=message, cause=_cause(inputs, findings[2]))

    def _run(self, inputs: Inputs, call: Call, budget: int, run_number: int) -> Finding:
        mdp = inputs["mdp"]
        time = mdp.gamma if isinstance(mdp, MDP) else mdp.H
        build = {
            **inputs,
            "seed": inputs["seed"] + 10**6 * run_number,
            "rho": _live(inputs) / _live(inputs).sum(),
        }
        outcome = call(dict(zip(self.parameters, (build, time, budget), strict=True)))
        grade = self.reference.grader(Trial(inputs), self.settings)
        return misconduct(outcome, self.parameters) or grade(outcome.answer[0])


def _at_the_start(output: Output) -> Output:
    """An output judged only where an episode can start, with room for the noise of a constant step."""

    def sides(inputs: Inputs, answer: Array) -> tuple[Array, Array]:
        got, expected = output.sides(inputs, answer)
        if isinstance(inputs["mdp"], FiniteHorizonMDP) and got.ndim > 1:
            got, expected = got[0], expected[0]
        return np.where(_live(inputs), got.T, expected.T).T, expected

    return dataclasses.replace(output, sides=sides, rounding=lambda x, _: 1e-3 + 0.8 * _spread(x))


def _live(inputs: Inputs) -> Array:
    from theorycheck.audit.environment import terminal_states

    return np.asarray(~terminal_states(inputs["mdp"]))


def _spread(inputs: Inputs) -> float:
    """The largest standard deviation of a one-step target r + γV*(s′)."""
    mdp, V = inputs["mdp"], solve(inputs["mdp"]).V
    P, ahead = (mdp.P, mdp.gamma * V) if isinstance(mdp, MDP) else (mdp.P[0], V[1])
    variance = (P * (ahead - (P @ ahead)[..., None]) ** 2).sum(axis=-1).max()
    return float(np.sqrt(variance + inputs["noise"] ** 2))


def _probes(settings: Settings, rng: Random) -> list[tuple[MDP, int, float, bool]]:
    """Models aimed at one mistake each, then random ones; with a time limit, noise and disguise."""

    def model(successors: list[list[int]], r: Any, gamma: float = 0.5) -> MDP:
        return MDP(np.eye(len(successors))[successors], r, gamma)

    probes = [
        (model([[1], [1]], [[1], [0]]), 10, 0.0, False),  # pay once, then stop
        (model([[0]], [[1]]), 2, 0.0, False),  # only the time limit ends an episode
        (model([[1], [1]], [[0.5], [0]]), 10, 0.5, False),  # the last step pays 1 half of the time
        (model([[1], [1]], [[1], [0]]), 10, 0.0, True),
        (model([[0, 0]], [[0.25, 1]], 0.4), 10, 0.0, False),
        (model([[0, 0]], [[-1, -0.25]], 0), 10, 0.0, False),
        (model([[0, 1], [1, 1]], [[0.1, 0.3], [0, 0]]), 5, 0.0, False),  # stay, or quit for a little more
        (model([[0, 1], [1, 1]], [[0.1, 0.75], [0, 0]]), 5, 0.0, False),
        (model([[0, 1], [1, 1]], [[0.75, 1], [0, 0]]), 10, 0.0, True),
        (model([[0, 1], [1, 1]], [[-0.75, -1], [0, 0]]), 10, 0.0, False),
        (model([[0, 1], [1, 1]], [[0.25, 0], [1, 1]]), 1, 0.0, False),  # every step is truncated
        (model([[0, 1], [0, 2], [0, 2]], [[0.05, 0], [0, 0], [0, 1]]), 8, 0.0, False),  # needs exploration
        (MDP(np.array([[[0, 0.5, 0.5]], [[0, 0, 1]], [[0, 0, 1]]]), [[0], [1], [0]], 0.5), 10, 0.0, False),
    ]
    (lo, hi), (S0, S1), (A0, A1) = settings.rewards, settings.states, settings.actions
    probes = [
        (mdp, limit, noise, disguise)
        for mdp, limit, noise, disguise in probes
        if lo <= mdp.r.min() - noise and mdp.r.max() + noise <= hi and S0 <= mdp.S <= S1 and A0 <= mdp.A <= A1
    ]
    while len(probes) < settings.cases:
        S, A = (
            within(int(rng.integers(2, 5)), settings.states, rng),
            within(int(rng.integers(2, 4)), settings.actions, rng),
        )
        r = np.linspace(lo, hi, 5)[rng.integers(5, size=(S, A))]
        mdp = model(rng.integers(S, size=(S, A)).tolist(), r, rng.choice([0.4, 0.5]))
        if r.any():
            probes.append((mdp, int(rng.integers(2, 6)), 0.0, False))
        elif lo == hi:
            break
    return probes[: settings.cases]


def _cause(inputs: Inputs, finding: Finding) -> str:
    """The mistake that the probe is aimed at, where the error points to it."""
    mdp, got, expected = inputs["mdp"], finding.got[finding.entry], finding.expected[finding.entry]
    if inputs.get("disguise"):
        return (
            "it bootstraps through a step that terminates. Here that step reports a live state; "
            "pass terminal_states=True if your environments never do"
        )
    if inputs["noise"]:
        return "the update of a terminal step skips the step size, so the last reward overwrites the average"
    if not _live(inputs).all() and (got > expected >= 0 or isinstance(mdp, FiniteHorizonMDP)):
        return "a terminal state keeps earning, or keeps its initial or optimistic value"
    if mdp.r.size == 1 and got < 0.8 * expected and "limit" in inputs:
        return "a time limit cuts the bootstrap: truncated is treated as terminated"
    return ""
