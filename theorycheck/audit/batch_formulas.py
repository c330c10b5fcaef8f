"""Audits of the categorical projection, of group-relative advantages and of the gradient of a KL penalty."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from theorycheck import spaces
from theorycheck.audit.definitions import Definitions, Misreading, Piece
from theorycheck.audit.draws import distributions
from theorycheck.audit.estimator_roles import HUGE, EstimatorRole, Options, magnitude
from theorycheck.audit.findings import Inputs, Random
from theorycheck.audit.settings import choice
from theorycheck.audit.subject import Function
from theorycheck.engine.results import Result
from theorycheck.errors import InputError
from theorycheck.oracles import estimators
from theorycheck.validation import as_real

_BATCHES = (1, 2, 3, 2, 3, 8)


def categorical_projection(fn: Function, **options: Any) -> Result:
    """Audit ``fn(probabilities, rewards, terminated, gamma, v_min, v_max)``, the target distribution of C51.

    Args:
        fn: Takes the next state's ``probabilities[b, i]`` on N even atoms from v_min to v_max, and
            ``rewards`` and ``terminated`` ``[b]``. It returns the distribution of r + γZ on the same atoms.
        **options: ``arrays``, ``precision`` and ``flags``; a narrower range for ``B``, ``N`` or an argument
            that holds reals; and the promise and the budget.
    """
    ranges = {"B": (1, 8), "N": (2, 101), "rewards": HUGE, "gamma": (0.0, 1.0)}
    given = Options(options, ranges | {"v_min": (-1e4, 1e3), "v_max": (-1e3, 1e4)})
    lowest, highest = given.ranges["v_min"], given.ranges["v_max"]
    if lowest[0] >= highest[1]:
        raise InputError("v_min must be below v_max")

    def case(progress: float, rng: Random) -> Inputs:
        B, N = given.size("B", _BATCHES, progress, rng), given.size("N", (2, 3, 5, 11, 51), progress, rng)
        supports = [(0, N - 1), (0, N - 1), (-1, 1), (-10, 10), (1, 2), (-3, -1), (0, 200), (-0.01, 0.03)]
        lo, hi = supports[rng.integers(len(supports))] if progress < 1 else (lowest[0], highest[1])
        lo, hi = float(np.clip(lo, *lowest)), float(np.clip(hi, *highest))
        # Whole numbers of gaps land on atoms, where the floor and the ceiling are the same.
        on_atoms = (hi - lo) / (N - 1) * rng.integers(-N, N + 1, B)
        scale = abs(hi - lo) if rng.random() < 0.7 else magnitude(progress, rng)
        rewards = on_atoms if rng.random() < 0.4 else given.reals("rewards", (B,), scale, rng)
        return {
            "probabilities": distributions(rng, B, N, sparse=rng.random() < 0.3),
            "rewards": rewards.clip(*given.ranges["rewards"]),
            "terminated": (rng.random(B) < 0.3).astype(np.int64),
            "gamma": given.number("gamma", (0, 0.5, 0.5, 0.9, 0.99, 1), rng),
            "v_min": lo,
            "v_max": hi,
        }

    def settle(x: Inputs) -> Inputs:
        if x["v_max"] - x["v_min"] >= 1e-3 * max(1, abs(x["v_min"])):  # float32 can tell such atoms apart
            return dict(x)
        return {**x, "v_min": lowest[0], "v_max": highest[1]}

    def pieces(x: Inputs) -> Iterator[tuple[Any, Piece]]:
        shared = {name: x[name] for name in ("gamma", "v_min", "v_max")}
        for b, row in enumerate(x["probabilities"]):
            step = {"reward": float(x["rewards"][b]), "terminated": int(x["terminated"][b])}
            yield b, {"probabilities": row, **step, **shared}

    def rounding(x: Piece) -> float:
        """Mass moves by the error in an atom's place, as a share of the gap between atoms."""
        return float(
            len(x["probabilities"]) * (abs(x["v_min"]) + abs(x["v_max"])) / (x["v_max"] - x["v_min"])
        )

    inputs = {
        "probabilities": spaces.simplices("B", "N", B=given.ranges["B"], N=given.ranges["N"]),
        **{name: given.space(name, "B") for name in ("rewards", "terminated")},
        **{name: given.space(name) for name in ("gamma", "v_min", "v_max")},
    }
    outputs = {"the projection": estimators.categorical_projection}
    return EstimatorRole(
        "categorical_projection",
        Definitions(outputs, lambda x: x["probabilities"].shape, pieces, rounding, given.unit),
        given,
        inputs,
        statement="the distribution of r + γZ, with each point shared between its two nearest atoms",
        case=case,
        settle=settle,
        misreadings={
            "it bootstraps through a step that terminates": lambda x: {"terminated": 0},
            "it does not discount": lambda x: {"gamma": 1.0},
        },
    ).audit(fn)


def group_advantages(
    fn: Function,
    *,
    scale: str = "std",
    baseline: str = "mean",
    std_epsilon: float = 1e-8,
    mask: bool = False,
    **options: Any,
) -> Result:
    """Audit ``fn(rewards)``, which compares each response with the others to its prompt, as GRPO does.

    Args:
        fn: Takes ``rewards[b, i]``, a row of N responses for each prompt, and returns advantages ``[b, i]``.
        scale: What it divides by: the "std" of the group, its "sample-std" (over N − 1), or "none".
        baseline: What it subtracts: the "mean" of the group, or that of the others, "leave-one-out".
        std_epsilon: What it adds to the standard deviation.
        mask: Whether it also takes ``mask[b, i]``, which is 0 for a response that counts for nothing. At
            least two in each group count.
        **options: As for `categorical_projection`.
    """
    given = Options(options, {"B": (1, 8), "N": (2, 64), "rewards": HUGE})
    ddofs = {"std": 0, "sample-std": 1, "none": None}
    kind = {
        "ddof": ddofs[choice(scale, "scale", list(ddofs))],
        "leave_one_out": choice(baseline, "baseline", ("mean", "leave-one-out")) != "mean",
        "std_epsilon": as_real(std_epsilon, "std_epsilon", 0),
    }

    def case(progress: float, rng: Random) -> Inputs:
        B, N = given.size("B", _BATCHES, progress, rng), given.size("N", (2, 3, 4, 8, 16), progress, rng)
        size = magnitude(progress, rng)
        rewards = np.array([given.reals("rewards", (N,), size, rng) for _ in range(B)])
        return {"rewards": rewards, "mask": (rng.random((B, N)) < rng.choice([0.5, 0.8, 1])).astype(np.int64)}

    def settle(x: Inputs) -> Inputs:
        if not mask:
            return dict(x)
        too_few = x["mask"].sum(axis=1, keepdims=True) < 2
        return {**x, "mask": np.where(too_few & (np.arange(x["mask"].shape[1]) < 2), 1, x["mask"])}

    def pieces(x: Inputs) -> Iterator[tuple[Any, Piece]]:
        for b, row in enumerate(x["rewards"]):
            live = np.flatnonzero(x["mask"][b]) if mask else np.arange(len(row))
            yield (b, live), {"rewards": row[live], **kind}

    def rounding(x: Piece) -> float:
        """The error of the mean, which division by a small deviation magnifies."""
        size = np.abs(x["rewards"]).max()
        if x["ddof"] is None:
            return float(2 * size)
        # Equal rewards can have a deviation of exactly 0 and yet a rounded mean. Then only ε divides.
        deviation = x["rewards"].std()
        divisor = deviation + std_epsilon if std_epsilon else max(deviation, given.unit * size, 1e-300)
        return float(4 * size / divisor)

    names = ("rewards", "mask") if choice(mask, "mask", (False, True)) else ("rewards",)
    outputs = {"advantages": estimators.group_advantages}
    return EstimatorRole(
        "group_advantages",
        Definitions(outputs, lambda x: x["rewards"].shape, pieces, rounding, given.unit),
        given,
        {name: given.space(name, "B", "N") for name in names},
        statement=f"each reward less its group's {baseline} baseline, with scale={scale!r}",
        case=case,
        settle=settle,
        misreadings=_OTHER_CONVENTIONS,
    ).audit(fn, scale=scale, baseline=baseline, std_epsilon=std_epsilon, mask=mask)


def _changed(**changes: Any) -> Misreading:
    return lambda _: changes


_OTHER_CONVENTIONS = {
    "it divides by the sample deviation; say scale='sample-std'": _changed(ddof=1),
    "it divides by the deviation over N; say scale='std'": _changed(ddof=0),
    "it does not divide by the deviation; say scale='none'": _changed(ddof=None),
    "its baseline leaves the response out; say baseline='leave-one-out'": _changed(leave_one_out=True),
    "its baseline counts the response itself; say baseline='mean'": _changed(leave_one_out=False),
    **{
        f"it adds {x:g} to the deviation; say std_epsilon={x:g}": _changed(std_epsilon=x)
        for x in (1e-4, 1e-5, 1e-6, 1e-8, 0.0)
    },
}


def kl_gradient(fn: Function, *, direction: str = "reverse", **options: Any) -> Result:
    """Audit ``fn(logits, ref_logits)``, the gradient of a KL penalty in the logits of π.

    Args:
        fn: Takes two arrays ``[a]`` of N logits, and returns ``[a]``. For a loss on sampled actions, that is
            the mean of the loss's gradient under π.
        direction: "reverse" for KL(π‖ref), or "forward" for KL(ref‖π).
        **options: As for `categorical_projection`. The range ``logits`` holds for both arguments.
    """
    given = Options(options, {"N": (2, 1000), "logits": (-1000.0, 1000.0)})
    forward = choice(direction, "direction", ("reverse", "forward")) == "forward"
    names = ("logits", "ref_logits")

    def case(progress: float, rng: Random) -> Inputs:
        N, spread = given.size("N", (2, 3, 4, 8, 50), progress, rng), rng.choice([1, 1, 3, 10, 15])
        logits, other = (given.reals("logits", (N,), spread, rng) for _ in names)
        ref_logits = other + rng.choice([0, 0, 0, 0.99, 1]) * (logits - other)
        # A shift leaves the policy as it is, and overflows a softmax that does not subtract the maximum.
        shift = rng.choice([0, 0, 0, -900, 900]) if progress > 0.5 else 0
        return {
            name: (x + shift).clip(*given.ranges["logits"])
            for name, x in zip(names, (logits, ref_logits), strict=True)
        }

    def settle(x: Inputs) -> Inputs:
        """No probability is so small that float32 loses it, or its ratio to another."""
        return {name: np.maximum(x[name], x[name].max() - 30) for name in names}

    def rounding(x: Piece) -> float:
        return float(
            (1 + np.abs(x["logits"]).max() + np.abs(x["ref_logits"]).max())
            * (1 + np.ptp(x["logits"] - x["ref_logits"]) / 8)
        )

    outputs = {"the gradient": estimators.kl_gradient}
    other = "KL(π‖ref)" if forward else "KL(ref‖π), as the estimate k3 gives when it is used as a loss"
    return EstimatorRole(
        "kl_gradient",
        Definitions(
            outputs,
            lambda x: x["logits"].shape,
            lambda x: [(..., {**{name: x[name] for name in names}, "forward": forward})],
            rounding,
            given.unit,
        ),
        given,
        {name: given.space("logits", "N") for name in names},
        statement=f"the gradient of {'KL(ref‖π)' if forward else 'KL(π‖ref)'} in the logits of π",
        case=case,
        settle=settle,
        misreadings={f"it is the gradient of {other}": _changed(forward=not forward)},
    ).audit(fn, direction=direction)
