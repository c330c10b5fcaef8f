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
from theorycheck.audit.learner_models import tasks
from theorycheck.audit.model_roles import EnvironmentRole, model_space
from theorycheck.audit.outputs import Output, Outputs
from theorycheck.audit.planning import Returns, outputs_of
from theorycheck.audit.settings import Settings, choice
from theorycheck.audit.subject import Function
from theorycheck.engine.results import Result
from theorycheck.errors import InputError
from theorycheck.mdp.model import MDP, FiniteHorizonMDP
from theorycheck.validation import Array, as_count, as_real

_REPEATS = 8  # further runs that must all miss, so that bad luck alone accuses no learner
_SLOWER = 4  # how much further off a sound learner may be, as one that splits its steps between two tables
_BIASED_REPEATS = 44
"""The same for a miss within the noise. A constant step of ½ on a move of probability 0.1 is too low in
about 72% of its runs, and 0.72⁴⁷ is below 10⁻⁶."""


def learner(
    fn: Function,
    *,
    returns: Returns = "q",
    steps: int = 5000,
    terminal_states: bool = False,
    on_policy: float | None = None,
    **options: Any,
) -> Result:
    """Audit ``fn(env, gamma, steps)``, which learns Q*, V* or an optimal policy from ``steps`` steps.

    Args:
        fn: Takes a Gymnasium environment, whose episodes end by termination and by truncation, the discount
            and the number of steps that it may take.
        returns: "q" ``[s, a]``, "values" ``[s]`` or "policy" (``[s]`` or ``[s, a]``), or a tuple of these.
        steps: The budget of a first run.
        terminal_states: Whether the learner may assume that an episode terminates only in an observation of
            its own, from which nothing follows.
        on_policy: For a learner such as SARSA, the fixed probability ε with which it draws its action evenly
            from all. It then promises the values of the best ε-greedy policy.
        **options: As for `planner`.
    """
    settings = _settings(options, "horizon", gamma=(0, 0.99), rewards=(-1000, 1000))
    choice(terminal_states, "terminal_states", (True, False))
    explore = 0.0 if on_policy is None else as_real(on_policy, "on_policy", 0, 1, open_lo=True)

    def draw(rng: Random) -> Iterator[Trial]:
        for task in tasks(settings, rng, on_policy=explore > 0):
            if not (task.disguise and terminal_states):
                yield Trial({**task._asdict(), "seed": int(rng.integers(10**6))})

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
        explore=explore,
    )
    keywords = {
        "returns": returns,
        "steps": steps,
        "terminal_states": terminal_states,
        "on_policy": on_policy,
    }
    return role.run(fn, settings, keywords | options)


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
    settings = _settings(options, "gamma", rewards=(0, 1), horizon=(1, 5))

    def draw(rng: Random) -> Iterator[Trial]:
        for mdp, limit, noise, disguise in tasks(settings, rng):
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


def _settings(options: dict[str, Any], idle: str, **ranges: Any) -> Settings:
    if options.get(idle) is not None:
        raise InputError(f"this audit has no option {idle!r}")
    budget = {"epsilon": 0.0, "relative": 0.05, "timeout": 60.0, "cases": 30}
    return Settings.of(options, **budget, states=(1, 4), actions=(1, 3), **ranges)


class _Learning(EnvironmentRole):
    """``explore`` is the ε of an on-policy learner, and 0 for one that promises optimal values."""

    def __init__(
        self, name: str, returns: Returns, *, budget: int, explore: float = 0.0, **keywords: Any
    ) -> None:
        outputs = outputs_of(returns, ("q", "values", "policy"))
        if explore:
            outputs = tuple(_on_policy(output, explore) for output in outputs)
        best = (
            f"values or choices of the best {explore:g}-greedy policy"
            if explore
            else "optimal values or policy"
        )
        statement = f"learns the {best} through a Gymnasium environment"
        super().__init__(name, Outputs(*map(_at_the_start, outputs)), statement=statement, **keywords)
        self.budget, self.explore = budget, explore

    def examine(self, trial: Trial, call: Call) -> Finding:
        inputs, mdp = trial.inputs, trial.inputs["mdp"]
        # What a constant step leaves in an estimate. On policy it also biases it: the update that looks
        # ahead to a poor action lowers the very value from which that action then bootstraps.
        noise = (2 if self.explore else 0.8) * _spread(inputs, self.explore)
        # With one action there is no maximum to bias a sound learner, so its errors must take both signs.
        is_unbiased = isinstance(mdp, MDP) and mdp.A == 1
        # In one state that bias is downwards, so to be always too high is to ignore the cost of exploring.
        is_never_high = self.explore > 0 and mdp.S == 1
        # Even steps of 1/n gain more than this from four times the budget: their error falls as n^(γ−1).
        progress = 1 - 0.2 * (1 - mdp.gamma) if isinstance(mdp, MDP) else 0.9
        misses: list[Finding] = []
        excused, signs = None, set()
        for factor in [1, 4, 16, *[4] * _BIASED_REPEATS]:
            # A learner that seeds itself would end every run of one length on the same random choices.
            more = self.budget * max(len(misses) - 2, 0) // 16
            finding, _ = self._run(inputs, call, factor * self.budget + more, len(misses))
            if finding.kind != "wrong":
                return finding
            misses.append(finding)
            signs.add(bool(finding.got[finding.entry] > finding.expected[finding.entry]))
            if finding.error <= finding.allowed + noise:
                excused = finding._replace(kind="passed", allowed=finding.allowed + noise)
            is_one_sided = (is_unbiased and len(signs) == 1) or (is_never_high and signs == {True})
            if excused and not is_one_sided:
                return excused
            if factor == 16 and not noise and finding.error < progress * misses[1].error:
                break
            if len(misses) == 3 + _REPEATS and not excused:
                break
        longest, budget = misses[2], self.parameters[-1]
        is_shrinking = longest.error < progress * min(miss.error for miss in (misses[1], *misses[3:]))
        undecided = excused or Finding("undecided", f"it is still converging; give it more {budget}")
        if is_shrinking:
            return undecided
        cause = self._cause(inputs, longest)
        if cause and isinstance(mdp, FiniteHorizonMDP) and not self._needs_termination_to_fail(inputs, call):
            cause = ""
        if mdp.A > 1 and not cause:
            # A poor action can stay greedy for most of a run, and only then does the error begin to fall.
            last, history = self._run(inputs, call, 64 * self.budget, len(misses))
            if last.kind != "wrong" or last.error < progress * longest.error:
                return undecided
            if self._has_thin_experience(inputs, last, history):
                return undecided
        side = ", always on the same side" if excused else ""
        message = f"It missed in all {len(misses)} runs{side}, with up to {16 * self.budget:,} {budget}"
        return longest._replace(message=message, cause=cause)

    def _run(self, inputs: Inputs, call: Call, budget: int, run_number: int) -> tuple[Finding, Array]:
        """What one run showed, and the steps that it took."""
        mdp = inputs["mdp"]
        time = mdp.gamma if isinstance(mdp, MDP) else mdp.H
        build = {
            **inputs,
            "seed": inputs["seed"] + 10**6 * run_number,
            "rho": _live(inputs) / _live(inputs).sum(),
        }
        outcome = call(dict(zip(self.parameters, (build, time, budget), strict=True)))
        grade = self.reference.grader(Trial(inputs), self.settings)
        if fault := misconduct(outcome, self.parameters):
            return fault, np.zeros((0, 5))
        return grade(outcome.answer[0]), outcome.answer[1]

    def _needs_termination_to_fail(self, inputs: Inputs, call: Call) -> bool:
        """Whether it is right once episodes run on in the terminal state. Other mistakes quit early too."""
        return self._run({**inputs, "terminate": False}, call, 16 * self.budget, 0)[0].kind == "passed"

    def _has_thin_experience(self, inputs: Inputs, finding: Finding, history: Array) -> bool:
        """Whether it still tries every action, yet a sound learner given the same steps is off by as much.

        Steps of 1/n average over all past targets. An action that was greedy for long and is now rare keeps
        its stale value, so the error can stand still for far longer than any budget here.
        """
        mdp, live = inputs["mdp"], _live(inputs)
        tried = np.zeros((mdp.S, mdp.A), dtype=bool)
        tried[tuple(history[len(history) // 2 :, 2:4].astype(int).T)] = True
        if not tried[live].all():
            return False
        return finding.error <= _SLOWER * _averaging_error(mdp, history, self.explore)

    def _cause(self, inputs: Inputs, finding: Finding) -> str:
        """The mistake that leads to this answer, if only one does."""
        fitting = set()
        for cause, model in _misread(inputs, finding.by_value):
            grade = self.reference.grader(
                Trial({**inputs, "mdp": model, "live": _live(inputs)}), self.settings
            )
            if grade(finding.answer).kind == "passed":
                fitting.add(cause)
        return fitting.pop() if len(fitting) == 1 else ""


def _averaging_error(mdp: MDP | FiniteHorizonMDP, history: Array, explore: float) -> float:
    """The largest error of Q-learning with steps of 1/n on a history, among the pairs that it visits.

    Its targets are the expected ones, so this is the error of stale values, and not of noise.
    """
    if isinstance(mdp, MDP):
        truth = _exploring_q(mdp, explore)[None]
        ahead, r, stride = mdp.gamma * mdp.P, mdp.r, 0
    else:
        truth, ahead, r, stride = solve(mdp).Q, mdp.P[0], mdp.r[0], 1
    Q, visits, V = np.zeros(truth.shape), np.zeros(truth.shape), np.zeros((len(truth) + 1, mdp.S))
    for step, s, a in history[:, 1:4].astype(int).tolist():
        t = stride * step
        visits[t, s, a] += 1
        Q[t, s, a] += (r[s, a] + ahead[s, a] @ V[t + stride] - Q[t, s, a]) / visits[t, s, a]
        row = Q[t, s].tolist()
        V[t, s] = (1 - explore) * max(row) + explore * sum(row) / mdp.A
    return float(np.abs(Q - truth)[visits > 0].max())


def _misread(inputs: Inputs, by_value: bool) -> Iterator[tuple[str, Any]]:
    """The usual mistakes of a learner, each with the model whose values it then learns."""
    mdp, ended = inputs["mdp"], ~_live(inputs)
    if isinstance(mdp, FiniteHorizonMDP):
        if ended.any():
            earning = FiniteHorizonMDP(mdp.P[0], np.where(ended[:, None], 1, mdp.r[0]), mdp.H)
            yield "a terminal state keeps earning, or keeps its optimistic value", earning
        return
    if by_value:  # there are few policies, so one fits many mistakes
        return
    if inputs["disguise"]:
        back = mdp.P * ~ended + (mdp.P @ ended)[..., None] * np.eye(mdp.S)[:, None]
        both = " and is also truncated" if inputs["limit"] == 1 else ""
        cause = (
            f"it bootstraps through a step that terminates{both}. Here that step reports a live state; "
            "pass terminal_states=True if your environments never do"
        )
        yield cause, mdp.replace(P=back)
    for noise in {-inputs["noise"], inputs["noise"]} - {0}:
        cause = "the update of a terminal step skips the step size, so the last reward overwrites the average"
        yield cause, mdp.replace(r=mdp.r + noise * ~ended[:, None])
    if mdp.S == 1:
        cause = "a time limit cuts the bootstrap: truncated is treated as terminated"
        yield cause, mdp.replace(gamma=mdp.gamma * (1 - 1 / inputs["limit"]))
    yield "it clips rewards to [−1, 1]", mdp.replace(r=mdp.r.clip(-1, 1))
    yield "it counts only the likeliest successor", mdp.replace(P=np.eye(mdp.S)[mdp.P.argmax(axis=-1)])


def _at_the_start(output: Output) -> Output:
    """An output judged only where an episode can start."""

    def sides(inputs: Inputs, answer: Array) -> tuple[Array, Array]:
        got, expected = output.sides(inputs, answer)
        if isinstance(inputs["mdp"], FiniteHorizonMDP) and got.ndim > 1:
            got, expected = got[0], expected[0]
        live = inputs["live"] if "live" in inputs else _live(inputs)  # a misread model keeps the true one's
        return np.where(live, got.T, expected.T).T, expected

    return dataclasses.replace(output, sides=sides, rounding=lambda *_: 1e-3)


def _on_policy(output: Output, explore: float) -> Output:
    """An output judged against the best ε-greedy policy. Of a policy, only the likeliest action counts."""

    def sides(inputs: Inputs, answer: Array) -> tuple[Array, Array]:
        mdp = inputs["mdp"]
        if output.label == "Q":
            return answer, _exploring_q(mdp, explore)
        choices = answer.argmax(axis=1) if answer.ndim == 2 else answer
        return output.sides({"mdp": _exploring(mdp, explore)}, choices)

    return dataclasses.replace(output, sides=sides)


def _exploring(mdp: MDP, explore: float) -> MDP:
    """The model in which each choice gives way to an even draw with probability ``explore``."""
    P, r = ((1 - explore) * x + explore * x.mean(axis=1, keepdims=True) for x in (mdp.P, mdp.r))
    return mdp.replace(P=P, r=r)


def _exploring_q(mdp: MDP, explore: float) -> Array:
    """Q of the best policy that explores so. The first action is taken as it is chosen."""
    return mdp.r + mdp.gamma * mdp.P @ solve(_exploring(mdp, explore)).V


def _live(inputs: Inputs) -> Array:
    from theorycheck.audit.environment import terminal_states

    return np.asarray(~terminal_states(inputs["mdp"]))


def _spread(inputs: Inputs, explore: float) -> float:
    """The largest standard deviation of a one-step target: r + γV*(s′), or r + γQ(s′, a′) on policy."""
    mdp = inputs["mdp"]
    V = solve(_exploring(mdp, explore) if explore else mdp).V
    P, ahead = (mdp.P, mdp.gamma * V) if isinstance(mdp, MDP) else (mdp.P[0], V[1])
    variance = (P * (ahead - (P @ ahead)[..., None]) ** 2).sum(axis=-1)
    if explore:
        Q = mdp.r + P @ ahead
        policy = (1 - explore) * np.eye(mdp.A)[Q.argmax(axis=1)] + explore / mdp.A
        variance += mdp.gamma**2 * P @ (policy * (Q - V[:, None]) ** 2).sum(axis=1)
    return float(np.sqrt(variance.max() + inputs["noise"] ** 2))
