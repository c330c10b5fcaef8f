"""The formulas of RLHF (Chi, Chen and Wei, Section 8), for finitely many prompts x and answers y.

Rewards are ``r[x, y]`` and policies ``pi[x, y]``. A preference dataset is a table ``wins[x, y₊, y₋]`` of how
often y₊ was preferred to y₋; any weights that are not negative will do. The prompt law ``rho`` and the
reference policy ``pi_ref`` are positive, and uniform by default. The calibration policy ``pi_cal`` is
``pi_ref`` by default. `theorycheck.algorithms.preferences` fits rewards and policies to data.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from theorycheck.algorithms.offline import draw_counts
from theorycheck.equations import defined_by
from theorycheck.errors import InputError
from theorycheck.exact.markers import floats_only
from theorycheck.kernels.rlhf import Problem, likelihood, objective
from theorycheck.kernels.soft import soften
from theorycheck.validation import Array, as_array, as_count, as_distributions, as_real, floats

Optional = ArrayLike | None


def _logistic(let: Any, r: Any) -> Any:
    r = _any_table(let, r)
    return 1 / (1 + let.exp(r[:, None, :] - r[:, :, None]))


@defined_by(_logistic)
def bradley_terry(r: ArrayLike) -> Array:
    """The chance (78) that one answer is preferred to another: P(y ≻ y′ | x) = σ(r(x, y) − r(x, y′)).

    Args:
        r: The rewards ``[x, y]`` of answer y to prompt x.

    Returns:
        The probabilities ``[x, y, y']``.

    Example:
        A lead of log 3 gives odds of 3 to 1.

        >>> import theorycheck as tc
        >>> from math import log
        >>> tc.bradley_terry([[log(3), 0]])[0]
        array([[0.5 , 0.75],
               [0.25, 0.5 ]])
    """
    r = as_rewards(r)
    lead = r[:, :, None] - r[:, None, :]
    return np.exp(np.minimum(lead, 0.0)) / (1 + np.exp(-np.abs(lead)))


@floats_only("it draws a random dataset")
def preference_dataset(
    r: ArrayLike, samples: int, *, behaviour: Optional = None, rho: Optional = None, seed: int = 0
) -> Array:
    """Independent comparisons (78): draw a prompt and two answers, and pick the winner by `bradley_terry`.

    Args:
        r: The rewards ``[x, y]`` of answer y to prompt x.
        samples: The number of comparisons.
        behaviour: The policy ``[x, y]`` that draws both answers, uniform by default.
        rho: The law ``[x]`` of the prompt, uniform by default.
        seed: Fixes the random draws.

    Returns:
        ``wins[x, y₊, y₋]``: how often y₊ was preferred to y₋. The diagonal counts the draws of one answer
        twice.
    """
    chance, samples = bradley_terry(r), as_count(samples, "samples", 1)
    pi = as_law(behaviour, "behaviour", chance.shape[:2], positive=False)
    rho = as_law(rho, "rho", chance.shape[:1], positive=False)
    joint = 2 * rho[:, None, None] * pi[:, :, None] * pi[:, None, :] * chance
    return draw_counts(joint, samples, (), seed)


def _log_likelihood(let: Any, r: Any, wins: Any) -> Any:
    r = _any_table(let, r)
    wins = let.reals(wins, "wins", (*r.shape, r.shape[-1]))
    let.require(wins >= 0, "wins in range")
    return -(wins * let.log(_logistic(let, r))).sum()


@defined_by(_log_likelihood)
def preference_loss(r: ArrayLike, wins: ArrayLike) -> float:
    """The negative log-likelihood (80): ℓ(r) = −Σ log σ(r(x, y₊) − r(x, y₋)).

    Args:
        r: The rewards ``[x, y]`` of answer y to prompt x.
        wins: How often y₊ was preferred to y₋, ``[x, y₊, y₋]``. Any weights ≥ 0 will do.

    Returns:
        ℓ(r), a sum over the comparisons and not a mean.
    """
    r = as_rewards(r)
    return likelihood(r, as_wins(wins, r.shape))


def kl_policy(r: ArrayLike, beta: float, *, pi_ref: Optional = None) -> Array:
    """The policy (83) that maximises `kl_value`: π_r = π_ref·exp(r/β)/Z.

    Args:
        r: The rewards ``[x, y]`` of answer y to prompt x.
        beta: The strength β > 0 of the KL penalty.
        pi_ref: The positive reference policy ``[x, y]``, uniform by default.

    Returns:
        The policy ``[x, y]``.

    Example:
        A lead of β·log 3 triples the odds of the reference policy.

        >>> import theorycheck as tc
        >>> from math import log
        >>> tc.kl_policy([[2 * log(3), 0]], beta=2)
        array([[0.75, 0.25]])
    """
    return _tilt(r, beta, pi_ref)[0]


def log_partition(r: ArrayLike, beta: float, *, pi_ref: Optional = None) -> Array:
    """log Z(r, x) = log Σ_y π_ref(y|x)·exp(r(x, y)/β) for each prompt."""
    return _tilt(r, beta, pi_ref)[1]


def _regularised(let: Any, r: Any, pi: Any, beta: Any, *, pi_ref: Any = None, rho: Any = None) -> Any:
    r, beta = _any_table(let, r), let.real(beta, "beta", 0, open_lo=True)
    pi, pi_ref = _any_law(let, pi, "pi", r.shape, positive=False), _any_law(let, pi_ref, "pi_ref", r.shape)
    terms = pi * r - beta * (let.plogp(pi) - pi * let.log(pi_ref))
    return _any_law(let, rho, "rho", r.shape[:1]) @ terms.sum(1)


@defined_by(_regularised)
def kl_value(
    r: ArrayLike, pi: ArrayLike, beta: float, *, pi_ref: Optional = None, rho: Optional = None
) -> float:
    """The regularised value (81): J(r, π) = E r − β·E_ρ KL(π‖π_ref).

    Args:
        r: The rewards ``[x, y]`` of answer y to prompt x.
        pi: The policy ``[x, y]``.
        beta: The strength β > 0 of the KL penalty.
        pi_ref: The positive reference policy ``[x, y]``, uniform by default.
        rho: The positive law ``[x]`` of the prompt, uniform by default.
    """
    r, beta = as_rewards(r), as_beta(beta)
    pi, pi_ref = as_law(pi, "pi", r.shape, positive=False), as_law(pi_ref, "pi_ref", r.shape)
    log_ratio = np.log(np.where(pi > 0, pi, 1.0)) - np.log(pi_ref)
    return float(as_law(rho, "rho", r.shape[:1]) @ (pi * (r - beta * log_ratio)).sum(axis=1))


def optimal_kl_value(r: ArrayLike, beta: float, *, pi_ref: Optional = None, rho: Optional = None) -> float:
    """The largest regularised value (86): J*(r) = β·E_ρ log Z(r, x)."""
    log_Z = log_partition(r, beta, pi_ref=pi_ref)
    return float(beta * (as_law(rho, "rho", log_Z.shape) @ log_Z))


def calibrate(r: ArrayLike, *, pi_cal: Optional = None, rho: Optional = None) -> Array:
    """``r`` less its mean under (ρ, π_cal), which puts it in the class (87). Both are uniform by default."""
    r = as_rewards(r)
    pi_cal = as_law(pi_cal, "pi_cal", r.shape, positive=False)
    return r - as_law(rho, "rho", r.shape[:1]) @ (pi_cal * r).sum(axis=1)


def implicit_reward(pi: ArrayLike, beta: float, *, pi_ref: Optional = None) -> Array:
    """β·log(π/π_ref): by (84), the reward whose policy is ``pi``, up to a shift of each prompt."""
    pi = as_rewards(pi, "pi")
    pi, pi_ref = as_law(pi, "pi", pi.shape), as_law(pi_ref, "pi_ref", pi.shape)
    return as_beta(beta) * (np.log(pi) - np.log(pi_ref))


def dpo_loss(pi: ArrayLike, wins: ArrayLike, beta: float, *, pi_ref: Optional = None) -> float:
    """The loss (85) of a policy: `preference_loss` at its implicit reward β·log(π/π_ref).

    Args:
        pi: A positive policy ``[x, y]``.
        wins: How often y₊ was preferred to y₋, ``[x, y₊, y₋]``. Any weights ≥ 0 will do.
        beta: The strength β > 0 of the KL penalty.
        pi_ref: The positive reference policy ``[x, y]``, uniform by default.
    """
    return preference_loss(implicit_reward(pi, beta, pi_ref=pi_ref), wins)


def _incentivised(
    let: Any,
    r: Any,
    wins: Any,
    beta: Any,
    *,
    alpha: Any,
    sign: Any,
    pi_ref: Any = None,
    pi_cal: Any = None,
    rho: Any = None,
) -> Any:
    r, beta, sign = _any_table(let, r), let.real(beta, "beta", 0, open_lo=True), let.real(sign, "sign", -1, 1)
    let.require(sign * sign >= 1, "sign is 1 or −1")
    pi_ref, rho = _any_law(let, pi_ref, "pi_ref", r.shape), _any_law(let, rho, "rho", r.shape[:1])
    pi_cal = pi_ref if pi_cal is None else _any_law(let, pi_cal, "pi_cal", r.shape, positive=False)
    best = rho @ (beta * _tilted(let, r, beta, pi_ref)[1] - (pi_cal * r).sum(1))
    return _log_likelihood(let, r, wins) - sign * let.real(alpha, "alpha", 0) * best


@defined_by(_incentivised)
def vpo_objective(
    r: ArrayLike,
    wins: ArrayLike,
    beta: float,
    *,
    alpha: float,
    sign: int,
    pi_ref: Optional = None,
    pi_cal: Optional = None,
    rho: Optional = None,
) -> float:
    """The objective (88), ℓ(r) − sign·α·J*(r), with ``r`` first shifted into the class (87).

    ℓ is `preference_loss`, J* is the largest `kl_value`, and the shift gives r mean 0 under (ρ, π_cal). At a
    policy's `implicit_reward` this is (90), up to a constant.

    Args:
        r: The rewards ``[x, y]`` of answer y to prompt x.
        wins: How often y₊ was preferred to y₋, ``[x, y₊, y₋]``. Any weights ≥ 0 will do.
        beta: The strength β > 0 of the KL penalty.
        alpha: The weight α ≥ 0 of J*.
        sign: 1 online, which is optimistic, and −1 offline, which is pessimistic.
        pi_ref: The positive reference policy ``[x, y]``, uniform by default.
        pi_cal: The calibration policy ``[x, y]``, ``pi_ref`` by default.
        rho: The positive law ``[x]`` of the prompt, uniform by default.
    """
    r = as_rewards(r)
    problem = as_problem(as_wins(wins, r.shape), beta, alpha, sign, pi_ref, pi_cal, rho)
    return objective(r, problem, np.zeros(r.shape))


def _any_table(let: Any, r: Any, name: str = "r") -> Any:
    r = let.reals(r)
    if r.ndim != 2:
        let.refuse(f"{name} with other axes than [prompt, answer]")
    return let.filled(r, name)


@defined_by(_any_table)
def as_rewards(r: ArrayLike, name: str = "r") -> Array:
    """A fresh, finite table ``[x, y]``."""
    r = as_array(r, name)
    if r.ndim != 2 or r.size == 0:
        raise InputError(f"{name} must be a table [prompt, answer], not of shape {r.shape}")
    return r.copy()


def as_wins(wins: ArrayLike, shape: tuple[int, ...] | None = None) -> Array:
    """A fresh table ``[x, y₊, y₋]``, for rewards of the given shape."""
    wins = as_array(wins, "wins", None if shape is None else (*shape, shape[-1]))
    if wins.ndim != 3 or wins.shape[1] != wins.shape[2] or wins.size == 0:
        raise InputError(f"wins must be a table [prompt, winner, loser], not of shape {wins.shape}")
    if wins.min() < 0:
        where = np.argwhere(wins < 0)[0].tolist()
        raise InputError(f"wins{where} is {floats(wins)[tuple(where)]:g}; a count cannot be negative")
    return wins.copy()


def as_beta(beta: float) -> float:
    """The strength of the KL penalty."""
    return as_real(beta, "beta", 0, open_lo=True)


def _any_law(let: Any, p: Any, name: str, shape: Any, *, positive: bool = True) -> Any:
    if p is None:
        return let.reals(let.broadcast_to(1 / let.reals(shape[-1]), shape))
    p = let.distributions(p, name, shape)
    if positive:
        let.require(p > 0, f"{name} is positive")
    return p


@defined_by(_any_law)
def as_law(p: Optional, name: str, shape: tuple[int, ...], *, positive: bool = True) -> Array:
    """Fresh probabilities along the last axis, uniform by default."""
    if p is None:
        return np.full(shape, 1.0 / shape[-1])
    p = as_distributions(p, name, shape)
    if positive and floats(p).min() == 0:
        raise InputError(f"{name}{np.argwhere(floats(p) == 0)[0].tolist()} is 0; it must be positive")
    return p.copy()


def as_problem(
    wins: Array, beta: float, alpha: float, sign: int, pi_ref: Optional, pi_cal: Optional, rho: Optional
) -> Problem:
    """The arguments of (88) as the kernels take them. ``wins`` is already validated."""
    if as_real(sign, "sign") not in (1, -1):
        raise InputError(f"sign must be 1 (online, optimistic) or -1 (offline, pessimistic), not {sign!r}")
    pi_ref = as_law(pi_ref, "pi_ref", wins.shape[:2])
    pi_cal = pi_ref if pi_cal is None else as_law(pi_cal, "pi_cal", pi_ref.shape, positive=False)
    weight = float(-sign * as_real(alpha, "alpha", 0))
    return wins, pi_ref, pi_cal, as_law(rho, "rho", wins.shape[:1]), as_beta(beta), weight


def _tilted(let: Any, r: Any, beta: Any, pi_ref: Any) -> tuple[Any, Any]:
    r, beta = _any_table(let, r), let.real(beta, "beta", 0, open_lo=True)
    weights = _any_law(let, pi_ref, "pi_ref", r.shape) * let.exp(r / beta)
    return weights / weights.sum(-1, keepdims=True), let.log(weights.sum(-1))


@defined_by(_tilted)
def _tilt(r: ArrayLike, beta: float, pi_ref: Optional) -> tuple[Array, Array]:
    r = as_rewards(r)
    pi, V = np.zeros(r.shape), np.zeros(len(r))
    pi_ref, beta = as_law(pi_ref, "pi_ref", r.shape), as_beta(beta)
    soften(r, pi_ref, beta, V, pi)
    return pi, V / beta
