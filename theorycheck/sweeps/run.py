"""One call that runs a learner on a hard family, over budgets and over a parameter, against the floor."""

import dataclasses
import functools
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np

from theorycheck.errors import InputError
from theorycheck.instances.episodic import EpisodicFamily
from theorycheck.instances.family import DecisionFamily
from theorycheck.instances.robust import RobustPair
from theorycheck.sweeps.fingerprint import fingerprint
from theorycheck.sweeps.jobs import Job, SweepResult, run_job
from theorycheck.sweeps.learners import Hard, Learner, built_in
from theorycheck.sweeps.named import NAMED
from theorycheck.sweeps.neighbours import Portable, neighbours
from theorycheck.sweeps.summary import Curve, natural_budget, summarise
from theorycheck.validation import Array, as_count, as_real


def sweep(
    family: str | Hard,
    learner: str | Callable[..., Any] | None = None,
    *,
    over: Mapping[str, Sequence[float]] | None = None,
    fixed: Mapping[str, Any] | None = None,
    budgets: Sequence[int] | None = None,
    options: Mapping[str, Any] | None = None,
    theory: float | None = None,
    trials: int | None = None,
    seed: int = 0,
    chunk: int | None = None,
    executor: Executor | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> SweepResult:
    """Run a learner on a hard family, and hold its error against the family's floor.

    Args:
        family: One from `theorycheck.instances`, or the name of a sweep.
        learner: A built-in's name, or a function (see `interfaces`).
        over: One of the family's parameters with its values, as in ``{"h": [10, 100]}``.
        fixed: New values for its other parameters.
        budgets: The numbers of samples or episodes to try. By default they lie around the point where the
            floor is ⅛.
        options: Keywords for the learner.
        theory: The exponent in that parameter, which gives the fit a verdict. A named sweep brings its own,
            unless its learner, grid or parameters are changed.
        trials: How many for each budget. By default 2,000, or 200 on an episodic family.
        seed: With ``chunk``, it decides every trial.
        chunk: How many trials make one task.
        executor: Where the tasks run. By default on threads.
        checkpoint: A file that keeps the finished tasks, and from which a rerun resumes.
        progress: Called as ``progress(done, total)`` with the trials so far.
    """
    name, ladder = type(family).__name__, None
    if isinstance(family, str):
        if family not in NAMED:
            raise InputError(f"there is no sweep named {family!r}; the names are {', '.join(NAMED)}")
        name, named = family, NAMED[family]
        if learner in (None, named.learner) and not options:
            learner, ladder = named.learner, named.ladder
            if theory is None and over is None and budgets is None and not fixed:
                theory = named.theory
        if over is None and named.parameter not in {"h" if key == "gamma" else key for key in fixed or ()}:
            over = {named.parameter: named.values}
        family = named.family
    if not isinstance(family, Hard):
        raise InputError(f"family must be a sweep's name or a family that is learnt from samples, not {name}")
    player = Learner(built_in(family)[0] if learner is None else learner, dict(options or {}))
    player.check(family)
    parameter, values = _grid(over, theory)
    members = [changed(family, {**(fixed or {}), **({parameter: x} if parameter else {})}) for x in values]
    chunks = [_chunk(member, player) for member in members]
    ladders = [_budgets(member, budgets, ladder) for member in members]
    points = [
        {"parameters": vars(member), "budget": n}
        for member, rungs in zip(members, ladders, strict=True)
        for n in rungs
    ]
    settings: dict[str, Any] = {"family": type(family).__name__, "learner": player.name}
    if callable(player.rule):
        settings["learner's code"] = fingerprint(player.rule)
    settings["options"] = {
        key: value if isinstance(value, int | float | str) else fingerprint(value)
        for key, value in player.options.items()
    }
    if trials is None:
        trials = 200 if isinstance(family, EpisodicFamily) else 2000
    sample: Callable[..., Array] = functools.partial(_sample, type(family), player)
    if callable(player.rule):
        sample = Portable(sample, neighbours(player.rule))
    job = Job(sample, points, trials, min(chunks) if chunk is None else chunk, seed, settings)
    moments = iter(run_job(job, executor=executor, checkpoint=checkpoint, progress=progress))
    curves = [
        Curve(member, x, rungs, [next(moments) for _ in rungs])
        for member, x, rungs in zip(members, values, ladders, strict=True)
    ]
    rows = [row for curve in curves for row in curve.rows(parameter)]
    return SweepResult(
        {"name": name, **job.identity}, rows, summarise(curves, parameter, player.name, theory)
    )


def _sample(kind: type, learner: Learner, point: dict[str, Any], trials: int, seed: int) -> Array:
    return learner.outcomes(kind(**point["parameters"]), point["budget"], trials, seed)


def _grid(over: Mapping[str, Sequence[float]] | None, theory: float | None) -> tuple[str, list[float]]:
    """The parameter and its values. With no parameter there is one point, whose value is never read."""
    if theory is not None:
        as_real(theory, "theory")
    if not over:
        if theory is not None:
            raise InputError("theory is an exponent, so it needs a parameter to vary: give over")
        return "", [1.0]
    if not isinstance(over, Mapping) or len(over) > 1:
        raise InputError(f"over must map one parameter to its values, as in {{'h': [10, 100]}}, not {over!r}")
    ((parameter, values),) = over.items()
    grid = sorted({as_real(x, parameter, 0, open_lo=True) for x in _listed(values)})
    if len(grid) < 2:
        raise InputError(f"over needs at least two different values of {parameter}")
    return parameter, grid


def _listed(values: Any) -> list[Any]:
    return np.asarray(values, dtype=object).ravel().tolist()


def changed(family: Any, changes: dict[str, Any]) -> Any:
    """The family with other parameters, among which h stands for 1/(1−γ)."""
    known = [field.name for field in dataclasses.fields(family)]
    if "h" in changes and "gamma" in known:
        if "gamma" in changes:
            raise InputError("give h or gamma, not both")
        changes["gamma"] = 1 - 1 / as_real(changes.pop("h"), "h", 1)
    if unknown := [name for name in changes if name not in known]:
        offer = ", ".join(known).replace("gamma", "gamma (or h)")
        raise InputError(f"{type(family).__name__} has no parameter {unknown[0]!r}; it has {offer}")
    return dataclasses.replace(family, **changes)


def _budgets(family: Hard, budgets: Sequence[int] | None, ladder: Sequence[float] | None) -> list[int]:
    if budgets is None:
        powers = range(-3, 5) if isinstance(family, DecisionFamily) else range(5)
        natural = natural_budget(family)
        budgets = [max(1, round(m * natural)) for m in ladder or [2.0**k for k in powers]]
    if not (rungs := sorted({as_count(n, "each budget", 1) for n in _listed(budgets)})):
        raise InputError("budgets must hold at least one number")
    return rungs


def _chunk(family: Hard, learner: Learner) -> int:
    """Trials that take a fraction of a second and little memory. Building the model refuses a vast one."""
    fitting = max(1, 2_000_000 // family.mdp().P.size)
    if isinstance(family, EpisodicFamily):
        return min(fitting, 1 if callable(learner.rule) else 20)
    if learner.rule == "plug-in":
        return min(fitting, 2000 if isinstance(family, RobustPair) else 50_000)
    return min(fitting, 16 if callable(learner.rule) else 128)
