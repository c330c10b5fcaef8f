"""Audits of estimates of a policy's value from the episodes of another policy."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from theorycheck.audit.definitions import Definitions, Misreading, Piece
from theorycheck.audit.estimator_roles import EstimatorRole
from theorycheck.audit.findings import Inputs
from theorycheck.audit.settings import choice
from theorycheck.audit.subject import Function
from theorycheck.audit.trajectories import Trajectories
from theorycheck.engine.results import Result
from theorycheck.errors import InputError
from theorycheck.oracles import estimators
from theorycheck.validation import Array

_EPISODE = ("rewards", "log_pi", "log_mu", "gamma")


def importance_sampling(
    fn: Function, *, weighted: bool = False, reduction: str = "mean", **options: Any
) -> Result:
    """Audit ``fn(rewards, log_pi, log_mu, gamma)``: an episode's return, times the product of its ratios π/μ.

    Args:
        fn: Takes three arrays ``[t]`` for one whole episode and γ, and returns a number.
        weighted: Whether the weights of a batch are divided by their mean.
        reduction: For a batch, "mean" over the episodes, or "none" for an estimate from each ``[b]``.
        **options: As for `gae`, without ``ends`` and ``bootstrap``.
    """
    return _audit("importance_sampling", _EPISODE, fn, reduction, options, weighted=weighted)


def per_decision(fn: Function, *, weighted: bool = False, reduction: str = "mean", **options: Any) -> Result:
    """Audit ``fn(rewards, log_pi, log_mu, gamma)``: Σ γᵗ wₜ rₜ, with wₜ the product of the ratios up to t.

    Args:
        fn: As for `importance_sampling`.
        weighted: Whether each step's weights are divided by their mean. An ended episode keeps its last.
        reduction: As for `importance_sampling`.
        **options: Likewise.
    """
    return _audit("per_decision", _EPISODE, fn, reduction, options, weighted=weighted)


def doubly_robust(fn: Function, *, reduction: str = "mean", **options: Any) -> Result:
    """Audit ``fn(rewards, q, values, log_pi, log_mu, gamma)``: Σ γᵗ (wₜ(rₜ − Q̂ₜ) + wₜ₋₁V̂ₜ).

    Args:
        fn: As for `per_decision`, with the model's Q̂ of each action taken and V̂ of each state ``[t]``.
        reduction: As for `importance_sampling`.
        **options: Likewise.
    """
    return _audit("doubly_robust", ("rewards", "q", "values", *_EPISODE[1:]), fn, reduction, options)


def _audit(
    name: str, names: Sequence[str], fn: Function, reduction: str, given: dict[str, Any], **kind: bool
) -> Result:
    form, estimator = Trajectories(names, given), getattr(estimators, name)
    each = choice(reduction, "reduction", ("mean", "none")) == "none" and form.axes != "T"
    if choice(kind.get("weighted", False), "weighted", (False, True)) and form.axes == "T":
        raise InputError("weighted=True compares the episodes of a batch, so it needs axes='TB' or axes='BT'")

    def definition(log_pi: Array, log_mu: Array, **piece: Any) -> Any:
        estimates = estimator(ratios=np.exp(log_pi - log_mu), **piece)
        return estimates if each else estimates.mean()

    def pieces(inputs: Inputs) -> Iterator[tuple[Any, Piece]]:
        yield ..., form.episodes(inputs) | kind

    def shape(inputs: Inputs) -> tuple[int, ...]:
        return (np.shape(inputs["rewards"])[form.axes.index("B")],) if each else ()

    def rounding(piece: Piece) -> float:
        """The estimate with no term cancelling another, times what a sum of log-probabilities can lose."""
        sizes: Piece = {key: np.abs(piece[key]) for key in ("rewards", "values") if key in piece}
        sizes |= {"q": -np.abs(piece["q"])} if "q" in piece else {}
        logs = np.abs(piece["log_pi"] + piece["log_mu"]).sum(axis=1).max()
        return float(np.max(definition(**piece | sizes)) * (1 + piece["rewards"].shape[1] ** 0.5 + logs / 8))

    role = EstimatorRole(
        name,
        Definitions({"the estimate": definition}, shape, pieces, rounding, form.options.unit),
        form.options,
        form.spaces(),
        statement=f"the {'weighted ' if kind.get('weighted') else ''}{name.replace('_', ' ')} estimate",
        case=form.case,
        settle=form.settle,
        misreadings=_MISREADINGS,
    )
    return role.audit(fn, reduction=reduction, **kind)


_MISREADINGS: dict[str, Misreading] = {
    "its ratio is μ/π, not π/μ": lambda x: {"log_pi": x["log_mu"], "log_mu": x["log_pi"]},
    "it ignores the ratios π/μ": lambda x: {"log_pi": x["log_mu"]},
    "it does not discount": lambda x: {"gamma": 1.0},
    "it discounts the first reward too": lambda x: {"rewards": x["gamma"] * x["rewards"]},
    "it runs through the episode backwards": lambda x: {k: v[:, ::-1] for k, v in x.items() if np.ndim(v)},
}
