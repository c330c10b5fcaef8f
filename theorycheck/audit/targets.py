"""Audits of the targets and advantages that are computed along a trajectory."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from theorycheck.audit.definitions import Definitions, Misreading, Piece
from theorycheck.audit.estimator_roles import EstimatorRole
from theorycheck.audit.planning import Returns
from theorycheck.audit.settings import choice
from theorycheck.audit.subject import Function
from theorycheck.audit.trajectories import Trajectories
from theorycheck.engine.results import Result
from theorycheck.oracles import estimators
from theorycheck.validation import Array

_STEPS = ("rewards", "values", "next_values", "terminated", "truncated")


def gae(fn: Function, *, returns: Returns = "advantages", **options: Any) -> Result:
    """Audit ``fn(rewards, values, next_values, terminated, truncated, gamma, lam)``, which computes GAE.

    >>> from theorycheck import audit
    >>> def one_step(rewards, values, next_values, terminated, truncated, gamma, lam):
    ...     return rewards + gamma * ~terminated * next_values - values
    >>> audit.gae(one_step).verdict
    'refuted'
    >>> audit.gae(one_step, lam=0, cases=50).verdict
    'held'

    Args:
        fn: Takes five arrays ``[t]``, γ and λ. ``next_values[t]`` is the value of the observation that step t
            leads to. It counts if the step is truncated, unless it is also terminated.
        returns: "advantages" ``[t]``, "returns" (those plus the values), or a tuple of both.
        **options: The conventions ``ends``, ``bootstrap``, ``mask``, ``axes``, ``arrays``, ``precision`` and
            ``flags``; a narrower range for ``T``, ``B``, ``rewards``, ``values`` or a plain argument such as
            ``gamma``; and the promise and the budget, as for every audit.
    """
    outputs = _chosen(returns, {"advantages": estimators.gae, "returns": _lambda_returns})
    role = _role("gae", (*_STEPS, "gamma", "lam"), outputs, "Σ (γλ)ᵏ δₜ₊ₖ over each episode", options)
    return role.audit(fn, returns=returns)


def lambda_returns(fn: Function, **options: Any) -> Result:
    """Audit ``fn(rewards, values, next_values, terminated, truncated, gamma, lam)``, which gives λ-returns.

    Args:
        fn: Takes the arguments that `gae` describes, and returns ``[t]``.
        **options: As for `gae`.
    """
    names, outputs = (*_STEPS, "gamma", "lam"), {"returns": _lambda_returns}
    return _role("lambda_returns", names, outputs, "(1−λ) Σ λⁿ⁻¹ Gₜ⁽ⁿ⁾ over each episode", options).audit(fn)


def n_step_returns(fn: Function, **options: Any) -> Result:
    """Audit ``fn(rewards, values, next_values, terminated, truncated, gamma, n)``, for n-step returns.

    Args:
        fn: Takes the arrays that `gae` describes, and returns ``[t]``. A return is shorter than n where the
            episode or the trajectory ends first.
        **options: As for `gae`.
    """
    names, outputs = (*_STEPS, "gamma", "n"), {"returns": _n_step_returns}
    return _role("n_step_returns", names, outputs, "Σ γᵏ rₜ₊ₖ + γⁿ V′ within each episode", options).audit(fn)


def vtrace(fn: Function, *, returns: Returns = "targets", **options: Any) -> Result:
    """Audit V-trace: ``fn(rewards, values, next_values, terminated, truncated, log_pi, log_mu, gamma, lam,
    rho_bar, c_bar)``.

    Args:
        fn: Takes the arguments that `gae` describes, the log-probabilities ``[t]`` of each action under the
            target and the behaviour policy, and the two caps, with ρ̄ ≥ c̄.
        returns: "targets" vₜ, "advantages" ρₜ(rₜ + γvₜ₊₁ − Vₜ), or a tuple of both.
        **options: As for `gae`.
    """
    names = (*_STEPS, "log_pi", "log_mu", "gamma", "lam", "rho_bar", "c_bar")
    outputs = _chosen(returns, {"targets": estimators.vtrace, "advantages": estimators.vtrace_advantages})
    role = _role("vtrace", names, outputs, f"V-trace's {' and '.join(outputs)}", options)
    return role.audit(fn, returns=returns)


def retrace(fn: Function, **options: Any) -> Result:
    """Audit ``fn(rewards, q, next_values, terminated, truncated, log_pi, log_mu, gamma, lam)``: Retrace(λ).

    Args:
        fn: Takes arrays ``[t]`` as for `vtrace`, and returns the targets for Q ``[t]``. ``q`` is Q of the
            action taken, and ``next_values`` the mean of Q under π at the next observation.
        **options: As for `gae`, without ``bootstrap``.
    """
    names = ("rewards", "q", *_STEPS[2:], "log_pi", "log_mu", "gamma", "lam")
    return _role("retrace", names, {"targets": estimators.retrace}, "Retrace's targets", options).audit(fn)


def _lambda_returns(values: Array, **piece: Any) -> Array:
    return estimators.lambda_returns(**piece)


def _n_step_returns(values: Array, **piece: Any) -> Array:
    return estimators.n_step_returns(**piece)


def _chosen(returns: Returns, definitions: Mapping[str, Function]) -> dict[str, Function]:
    names: Any = returns if isinstance(returns, list | tuple) and returns else [returns]
    return {choice(name, "returns", list(definitions)): definitions[name] for name in names}


def _role(
    name: str, names: Sequence[str], outputs: Mapping[str, Function], statement: str, given: Mapping[str, Any]
) -> EstimatorRole:
    form = Trajectories(names, given)
    rounding = functools.partial(_rounding, list(outputs.values()))
    return EstimatorRole(
        name,
        Definitions(outputs, lambda x: np.shape(x["rewards"]), form.pieces, rounding, form.options.unit),
        form.options,
        form.spaces(),
        statement=statement,
        case=form.case,
        settle=form.settle,
        misreadings={cause: misread for needed, cause, misread in _MISREADINGS if needed in names},
    )


def _rounding(definitions: Sequence[Function], piece: Piece) -> float:
    """The largest number, times the total weight that a step gives to rewards, times 1 + √T."""
    sized = [name for name in ("rewards", "values", "next_values", "q") if name in piece]
    ones = np.ones(len(piece["rewards"]))
    unit_rewards = piece | dict.fromkeys(sized, 0 * ones) | {"rewards": ones}
    weight = max(definition(**unit_rewards).max() for definition in definitions)
    logs = np.abs(piece["log_mu"]).max() + np.abs(piece["log_pi"]).max() if "log_mu" in piece else 0
    return float(
        sum(np.abs(piece[name]).max() for name in sized) * (1 + weight) * (1 + len(ones) ** 0.5 + logs)
    )


def _flags_moved(by: int) -> Misreading:
    def misread(x: Piece) -> Piece:
        return {name: np.pad(x[name], 1)[1 - by :][: len(x[name])] for name in ("terminated", "truncated")}

    return misread


def _last_bootstrap(factor: float) -> Misreading:
    return lambda x: {"next_values": np.append(x["next_values"][:-1], factor * x["next_values"][-1])}


_MISREADINGS: tuple[tuple[str, str, Misreading], ...] = (
    (
        "truncated",
        "a time limit cuts the bootstrap: truncated is treated as terminated",
        lambda x: {"terminated": x["terminated"] | x["truncated"]},
    ),
    (
        "truncated",
        "it bootstraps at a step that is both terminated and truncated",
        lambda x: {"terminated": x["terminated"] & ~x["truncated"]},
    ),
    (
        "truncated",
        "it bootstraps through a step that terminates",
        lambda x: {"terminated": 0 * x["terminated"], "truncated": x["terminated"] | x["truncated"]},
    ),
    (
        "truncated",
        "it runs on into the next episode after a truncation",
        lambda x: {"truncated": 0 * x["truncated"]},
    ),
    (
        "truncated",
        "it runs on into the next episode after either kind of end",
        lambda x: {
            "next_values": (1 - x["terminated"]) * x["next_values"],
            "terminated": 0 * x["terminated"],
            "truncated": 0 * x["truncated"],
        },
    ),
    ("truncated", "it applies the end flags to the step before their own", _flags_moved(-1)),
    ("truncated", "it applies the end flags to the step after their own", _flags_moved(1)),
    (
        "values",
        "at a truncation it bootstraps from the first value of the next episode",
        lambda x: {"next_values": np.append(x["values"][1:], x["next_values"][-1])},
    ),
    ("values", "it bootstraps from the current state, not the next", lambda x: {"next_values": x["values"]}),
    ("rewards", "it leaves out the last bootstrap", _last_bootstrap(0)),
    ("rewards", "it adds the last bootstrap twice", _last_bootstrap(2)),
    ("rewards", "it clips rewards to [−1, 1]", lambda x: {"rewards": x["rewards"].clip(-1, 1)}),
    ("gamma", "it does not discount", lambda x: {"gamma": 1.0}),
    ("lam", "it ignores lam", lambda x: {"lam": 1.0}),
    ("lam", "gamma and lam are swapped", lambda x: {"gamma": x["lam"], "lam": x["gamma"]}),
    ("n", "it takes one step too many", lambda x: {"n": x["n"] + 1}),
    ("n", "it takes one step too few", lambda x: {"n": max(x["n"] - 1, 1)}),
    ("log_pi", "its ratio is μ/π, not π/μ", lambda x: {"log_pi": x["log_mu"], "log_mu": x["log_pi"]}),
    ("log_pi", "it ignores the ratios π/μ", lambda x: {"log_pi": x["log_mu"]}),
    ("c_bar", "it caps the traces by rho_bar, not c_bar", lambda x: {"c_bar": x["rho_bar"]}),
    ("c_bar", "it caps the errors' weights by c_bar, not rho_bar", lambda x: {"rho_bar": x["c_bar"]}),
)
"""Each mistake, after an argument that a role must have for it to apply."""
