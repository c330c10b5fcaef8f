"""Audits of UCB-VI as in Dean's Lecture 22: its estimate, bonus and backup on fixed counts, and the whole.

Regret would be the wrong grade, because a learner with no bonus often has less. The lecture leaves unvisited
pairs open, so any optimistic treatment of them passes.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from theorycheck import spaces
from theorycheck.audit.draws import distributions, within
from theorycheck.audit.findings import (
    ROUNDING,
    Call,
    Finding,
    Inputs,
    Random,
    Trial,
    compared,
    misconduct,
    numbers,
)
from theorycheck.audit.formulas import with_models
from theorycheck.audit.model_roles import (
    ANY_SIZE,
    EnvironmentRole,
    ModelRole,
    TableRole,
    count_space,
    laid_out,
    model_space,
    value_rounding,
)
from theorycheck.audit.outputs import Output, Outputs
from theorycheck.audit.planning import episodic
from theorycheck.audit.running import WrongSignature
from theorycheck.audit.settings import Settings, choice
from theorycheck.audit.subject import Function
from theorycheck.engine.results import Result
from theorycheck.errors import InputError
from theorycheck.mdp.model import MDP, FiniteHorizonMDP
from theorycheck.validation import Array, as_real

Cap = bool | str

_PARTS = {"epsilon": 1e-9, "states": (1, 64), "actions": (1, 64), "rewards": (0, 1), "cases": 150}
_WHOLE = {"states": (1, 3), "actions": (1, 3), "horizon": (1, 4), "cases": 12, "timeout": 60.0}


def ucb_vi_estimate(fn: Function, **options: Any) -> Result:
    """Audit ``fn(counts)`` → P̂ = N(s, a, s′)/N(s, a).

    Args:
        fn: Takes ``counts[s, a, s']`` and returns that shape. A row with no data may hold any finite numbers.
        **options: As for `planner`.
    """
    settings = Settings.of(options, **_PARTS)

    def sides(x: Inputs, P: Array) -> tuple[Array, Array]:
        visits = x["counts"].sum(axis=2, keepdims=True)
        return P, np.where(visits > 0, (x["counts"] + 0 * P) / np.maximum(visits, 1), P)

    output = Output(
        "P̂",
        lambda x: [laid_out(x["counts"], settings.layout).shape],
        sides,
        lambda *_: ROUNDING,
        lambda _, P: laid_out(P, settings.layout),
    )
    role = TableRole(
        "ucb_vi_estimate",
        Outputs(output),
        counts=count_space(settings, "S", "A", "S"),
        statement="returns the observed frequencies N(s, a, s′)/N(s, a)",
        kernel="counts",
        draw=with_models(settings, lambda mdp, rng: {"counts": rng.multinomial(_visits(mdp, rng), mdp.P)}),
        mistakes=lambda x: [("it adds 1 to every count", {"counts": x["counts"] + 1})],
    )
    return role.run(fn, settings, options)


def ucb_vi_bonus(fn: Function, **options: Any) -> Result:
    """Audit ``fn(visits, H, alpha)`` → H√(α/N).

    Args:
        fn: Takes ``visits[s, a]``, the horizon and α, and returns the bonus ``[s, a]``. Where N = 0 that
            must be at least H·min{1, √α}, or infinite.
        **options: As for `planner`.
    """
    settings = Settings.of(options, **_PARTS)
    alphas = (1.0, 4.0, 2.0, 0.25, 0.01, 30.0)

    def draw(mdp: MDP, rng: Random) -> Inputs:
        H = within(rng.choice([2, 3, 5, 1, 20, 100]), settings.horizon, rng)
        return {"visits": _visits(mdp, rng), "H": H, "alpha": float(rng.choice(alphas))}

    def sides(x: Inputs, bonus: Array) -> tuple[Array, Array]:
        least, seen = x["H"] * min(1.0, np.sqrt(x["alpha"])), x["visits"] > 0
        true = x["H"] * np.sqrt(x["alpha"] / np.maximum(x["visits"], 1))
        return np.where(seen, bonus, np.minimum(bonus, least)), np.where(seen, true, least)

    def mistakes(x: Inputs) -> Iterator[tuple[str, Inputs]]:
        yield "the factor H is missing", {**x, "H": 1}
        yield "alpha is ignored", {**x, "alpha": 1.0}
        yield "alpha is outside the square root", {**x, "alpha": x["alpha"] ** 2}
        yield "it divides by N + 1", {**x, "visits": x["visits"] + 1}
        yield "it falls like 1/N, not 1/√N", {**x, "visits": x["visits"].astype(float) ** 2}

    output = Output(
        "the bonus", lambda x: [x["visits"].shape], sides, lambda _, b: ROUNDING * b.max(), infinite=True
    )
    role = TableRole(
        "ucb_vi_bonus",
        Outputs(output),
        visits=count_space(settings, "S", "A"),
        H=spaces.integers(*settings.horizon),
        alpha=spaces.choices(*alphas),
        statement="returns the bonus H√(α/N), and an optimistic one where N = 0",
        draw=with_models(settings, draw),
        mistakes=mistakes,
    )
    return role.run(fn, settings, options)


def ucb_vi_backup(fn: Function, *, cap: Cap = False, **options: Any) -> Result:
    """Audit ``fn(P_hat, r, bonus, H)`` → Q̂[t, s, a] = r + b + P̂V̂ₜ₊₁, for t = 0, …, H−1.

    Args:
        fn: Takes ``P_hat[s, a, s']``, ``r[s, a]``, ``bonus[s, a]`` and the horizon.
        cap: Declares that Q̂ is held at or below H (True), or H − t ("remaining").
        **options: As for `planner`.
    """
    settings, cap = Settings.of(options, **_PARTS), _cap(cap)

    def draw(mdp: MDP, rng: Random) -> Inputs:
        model = episodic(mdp, True, settings, rng)
        return {"mdp": model, "bonus": rng.random(mdp.r.shape).round(3) * rng.choice([1, 0.1, 0.01, model.H])}

    def reference(mdp: FiniteHorizonMDP, bonus: Array) -> Array:
        return _plan(mdp.P[0], mdp.r[0] + bonus, mdp.H, cap)

    role = ModelRole(
        "ucb_vi_backup",
        reference,
        mdp=model_space(settings, stationary=True),
        bonus=spaces.arrays("S", "A", values=(0, ANY_SIZE[1])),
        statement="returns Q̂ₜ = r + b + P̂·max Q̂ₜ₊₁" + (", capped" if cap else ""),
        parameters=("P", "r", "bonus", "H"),
        stationary=True,
        returns="Q̂",
        draw=with_models(settings, draw),
        rounding=value_rounding,
        mistakes=lambda x: [
            ("the bonus is left out", {**x, "bonus": 0 * x["bonus"]}),
            ("the bonus is subtracted", {**x, "bonus": -x["bonus"]}),
        ],
    )
    return role.run(fn, settings, {"cap": cap, **options})


def ucb_vi(fn: Function, *, cap: Cap = False, **options: Any) -> Result:
    """Audit ``fn(env, H, episodes, alpha)``, which runs UCB-VI and returns its last Q̂[t, s, a].

    The environment records every step. Once all pairs have been tried, those steps determine each Q̂, so each
    action must be greedy for it, and the answer must be the plan made before or after the last episode.

    Args:
        fn: Takes a Gymnasium environment, the horizon, the number of episodes and α.
        cap: As for `ucb_vi_backup`.
        **options: As for `planner`.
    """
    settings = Settings.of(options, **_PARTS | _WHOLE)
    for bound in settings.rewards:
        as_real(bound, "the rewards of UCB-VI", 0, 1)

    def draw(rng: Random) -> Iterator[Trial]:
        for i in range(settings.cases):
            S, A = (
                within(1 + min(i // 2, 1 + i % 3), settings.states, rng),
                within(2 + i % 2, settings.actions, rng),
            )
            r = np.linspace(*settings.rewards, 11)[rng.integers(11 if i else 4, size=(S, A))].round(12)
            mdp = FiniteHorizonMDP(distributions(rng, S, A, S), r, within(2 + i % 3, settings.horizon, rng))
            alpha, seed = float(rng.choice([1, 2]) if i else 1), int(rng.integers(10**6))
            yield Trial({"mdp": mdp, "alpha": alpha, "episodes": 30 * S * A, "seed": seed})

    role = _Whole(
        "ucb_vi",
        Outputs(),  # the right answer depends on the steps that it took
        mdp=model_space(settings, stationary=True),
        alpha=spaces.choices(1.0, 2.0),
        episodes=spaces.integers(1, 30 * settings.states[1] * settings.actions[1]),
        statement="acts greedily for the optimistic plan of its own counts, and returns that plan",
        parameters=("env", "H", "episodes", "alpha"),
        stationary=True,
        draw=draw,
        cap=_cap(cap),
    )
    return role.run(fn, settings, {"cap": cap, **options})


def grade_ucb_vi(
    *,
    estimate: Function | None = None,
    bonus: Function | None = None,
    backup: Function | None = None,
    whole: Function | None = None,
    cap: Cap = False,
    points: Mapping[str, float] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Audit each part, and return scores as JSON data in the layout of Gradescope's ``results.json``.

    A part earns its points if it held, and none if it failed, is missing or cannot be called.

    Args:
        estimate: The function for `ucb_vi_estimate`.
        bonus: The function for `ucb_vi_bonus`.
        backup: The function for `ucb_vi_backup`.
        whole: The function for `ucb_vi`.
        cap: As for `ucb_vi_backup`.
        points: The parts that count, and their worth. By default all four, at 1 each.
        **options: As for `planner`, for every part.
    """
    parts: dict[str, Any] = {
        "estimate": (ucb_vi_estimate, estimate, {}),
        "bonus": (ucb_vi_bonus, bonus, {}),
        "backup": (ucb_vi_backup, backup, {"cap": _cap(cap)}),
        "whole": (ucb_vi, whole, {"cap": cap}),
    }
    Settings.of(options)
    if points is not None and not (isinstance(points, Mapping) and points):
        raise InputError(
            f'points must give parts their worth, as in {{"bonus": 2, "whole": 3}}, not {points!r}'
        )
    tests: list[dict[str, Any]] = []
    for part, worth in (dict.fromkeys(parts, 1.0) if points is None else points).items():
        audit, fn, keywords = parts[choice(part, "a key of points", list(parts))]
        worth, verdict, output = as_real(worth, f"points[{part!r}]", 0), "error", "it is missing"
        if fn is not None:
            try:
                result = audit(fn, **keywords, **options)
                verdict, output = result.verdict, str(result)
            except WrongSignature as error:
                output = str(error)
        score = worth if verdict == "held" else 0.0
        tests.append({"name": part, "score": score, "max_score": worth, "verdict": verdict, "output": output})
    totals = {key: sum(test[key] for test in tests) for key in ("score", "max_score")}
    return {"format": 1, **totals, "tests": tests}


class _Whole(EnvironmentRole):
    def __init__(self, *role: Any, cap: Cap, **keywords: Any) -> None:
        super().__init__(*role, **keywords)
        self.cap = cap

    def examine(self, trial: Trial, call: Call) -> Finding:
        inputs = trial.inputs
        mdp, episodes = inputs["mdp"], inputs["episodes"]
        build = {"mdp": mdp, "rho": np.full(mdp.S, 1 / mdp.S), "terminate": False, "seed": inputs["seed"]}
        outcome = call({"env": build, "H": mdp.H, "episodes": episodes, "alpha": inputs["alpha"]})
        if finding := misconduct(outcome, self.parameters):
            return finding
        answer, steps = outcome.answer[0], outcome.answer[1].astype(np.int64)
        if not np.array_equal(steps[:, 1], np.tile(np.arange(mdp.H), episodes)):
            return Finding(
                "malformed", f"it took {len(steps)} steps, not {episodes} episodes of {mdp.H} steps"
            )
        counts, plans = np.zeros((mdp.S, mdp.A, mdp.S)), []
        for k, episode in enumerate(steps.reshape(episodes, mdp.H, 5)):
            t, s, a, successor = episode[:, 1:].T
            if counts.any(axis=2).all():
                plans.append(self._plan(inputs, counts))
                best = plans[-1][t, s].max(axis=1)
                finding = compared(
                    f"Q̂ of its action in episode {k}", plans[-1][t, s, a], best, self._allowed(best)
                )
            else:
                finding = self._explores(inputs, counts.sum(axis=2)[s[-1]], k, s[-1], a[-1])
            if finding.failed:
                return finding
            np.add.at(counts, (s, a, successor), 1)
        if not plans:
            return Finding("skipped")
        try:
            Q = numbers(answer, [mdp.r.shape])
        except InputError as error:
            return Finding("malformed", str(error))
        last = (plans[-1], self._plan(inputs, counts))
        return min((compared("Q̂", Q, plan, self._allowed(plan)) for plan in last), key=lambda f: f.error)

    def _plan(self, inputs: Inputs, counts: Array) -> Array:
        mdp, visits = inputs["mdp"], counts.sum(axis=2)
        return _plan(
            counts / visits[..., None], mdp.r[0] + mdp.H * np.sqrt(inputs["alpha"] / visits), mdp.H, self.cap
        )

    def _allowed(self, Q: Array) -> float:
        return float(self.settings.epsilon + (self.settings.relative + 1e-12) * Q.max())

    def _explores(self, inputs: Inputs, visits: Array, k: int, s: int, a: int) -> Finding:
        """At the last step, an untried action may pay 1, so it must come before any whose Q̂ is less."""
        mdp = inputs["mdp"]
        if (
            visits.all()
            or not visits[a]
            or mdp.r[0, s, a] + mdp.H * np.sqrt(inputs["alpha"] / visits[a]) >= 0.99
        ):
            return Finding("passed")
        message = (
            f"at the last step of episode {k}, in state {s}, it took action {a} after {visits[a]:.0f} tries, "
            f"although it had never tried action {visits.argmin()}"
        )
        return Finding("wrong", message, cause="it is not optimistic about pairs with N = 0, or has no bonus")


def _cap(cap: Cap) -> Cap:
    return choice(cap, "cap", (False, True, "remaining"))


def _plan(P: Array, reward: Array, H: int, cap: Cap) -> Array:
    Q, V = np.zeros((H, *reward.shape)), np.zeros(len(reward))
    for t in reversed(range(H)):
        Q[t] = reward + P @ V
        if cap:
            Q[t] = np.minimum(Q[t], H - t if cap == "remaining" else H)
        V = Q[t].max(axis=1)
    return Q


def _visits(mdp: MDP, rng: Random) -> Array:
    return rng.integers(rng.choice([0, 1]), rng.choice([3, 10, 1000, 10**9]), mdp.r.shape)
