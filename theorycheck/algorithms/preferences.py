"""Learning from preferences (Chi, Chen and Wei, Section 8): the MLE, DPO, and VPO offline and online.

Where the data leave a direction undetermined, one of the minimisers is returned; unbounded tabular rewards
are centred on each prompt. The objectives are in `theorycheck.algorithms.rlhf`.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from theorycheck.algorithms.rlhf import Optional, as_problem, as_rewards, as_wins
from theorycheck.algorithms.tables import check_room, read_only
from theorycheck.algorithms.trials import Spans, as_seed, run_trials
from theorycheck.errors import Inaccurate, InputError
from theorycheck.exact.markers import floats_only
from theorycheck.kernels.random import streams
from theorycheck.kernels.rlhf import Problem
from theorycheck.kernels.rlhf_fit import learn, refit
from theorycheck.kernels.rlhf_slopes import Features, warm_start
from theorycheck.kernels.sampling import alias_tables
from theorycheck.kernels.simd import LANES, padded
from theorycheck.kernels.soft import soften
from theorycheck.memory import aligned
from theorycheck.validation import Array, as_array, as_count, as_real

_STALLED = "Newton's method did not converge; give a smaller bound, or rescale any features"


class NoMinimiser(InputError):
    """The objective keeps falling as the rewards grow without bound."""


@dataclass(frozen=True, eq=False)
class RewardFit:
    """The fitted ``r[x, y]``, and its parameters ``theta[i]`` (``r`` again if tabular)."""

    r: Array
    theta: Array


@dataclass(frozen=True, eq=False)
class PolicyFit(RewardFit):
    """A fit with its policy π_r, ``policy[x, y]``. `calibrate` shifts ``r`` into the class (87)."""

    policy: Array


@dataclass(frozen=True, eq=False)
class PreferenceRun:
    """The final ``policy[trial, x, y]``, ``r`` and ``wins``, and ``gaps[trial, t]`` = J*(r*) − J(r*, πₜ)."""

    policy: Array
    r: Array
    wins: Array
    gaps: Array

    @property
    def regret(self) -> Array:
        """The gaps summed up to each round, ``[trial, t]``."""
        return self.gaps.cumsum(axis=1)


def reward_mle(wins: ArrayLike, *, features: Optional = None, bound: float | None = None) -> RewardFit:
    """The maximum-likelihood reward (79) of the Bradley-Terry model: the minimiser of `preference_loss`.

    Tabular and unbounded, it exists exactly when each observed win lies on a cycle of wins, and is centred on
    each prompt.

    Args:
        wins: How often y₊ was preferred to y₋, ``[x, y₊, y₋]``. Any weights ≥ 0 will do.
        features: φ as ``[x, y, i]``, for rewards r = ⟨φ, θ⟩. Without it rewards are tabular.
        bound: Confines each θᵢ, or each tabular reward, to [−bound, bound].

    Returns:
        The rewards ``r[x, y]``, and their parameters ``theta[i]`` (``r`` again if tabular).

    Raises:
        NoMinimiser: There is no ``bound``, and the loss keeps falling as the rewards grow.

    Example:
        Answer 0 wins three times out of four, so it leads by log 3.

        >>> import theorycheck as tc
        >>> r = tc.reward_mle([[[0, 3], [1, 0]]]).r
        >>> round(float(r[0, 0] - r[0, 1]), 4)
        1.0986
    """
    fit = dpo(wins, 1.0, features=features, bound=bound)
    return RewardFit(fit.r, fit.theta)


def dpo(
    wins: ArrayLike,
    beta: float,
    *,
    pi_ref: Optional = None,
    features: Optional = None,
    bound: float | None = None,
) -> PolicyFit:
    """Direct preference optimisation (85): minimise `dpo_loss` over the policies π_r of the reward class.

    Args:
        wins: How often y₊ was preferred to y₋, ``[x, y₊, y₋]``. Any weights ≥ 0 will do.
        beta: The strength β > 0 of the KL penalty.
        pi_ref: The positive reference policy ``[x, y]``, uniform by default.
        features: φ as ``[x, y, i]``, for rewards r = ⟨φ, θ⟩. Without it rewards are tabular.
        bound: Confines each θᵢ, or each tabular reward, to [−bound, bound].

    Returns:
        The ``policy[x, y]``, with its rewards ``r[x, y]`` and their parameters ``theta``.

    Raises:
        NoMinimiser: There is no ``bound``, and the loss keeps falling as the rewards grow.

    Example:
        With β = 1 and a uniform reference, the policy's odds are those of the wins.

        >>> import theorycheck as tc
        >>> tc.dpo([[[0, 3], [1, 0]]], beta=1).policy.round(6)
        array([[0.75, 0.25]])
    """
    return vpo(wins, beta, alpha=0.0, pi_ref=pi_ref, features=features, bound=bound)


@floats_only("Newton's method stops at a tolerance")
def vpo(
    wins: ArrayLike,
    beta: float,
    *,
    alpha: float,
    sign: int = -1,
    pi_ref: Optional = None,
    pi_cal: Optional = None,
    rho: Optional = None,
    features: Optional = None,
    bound: float | None = None,
) -> PolicyFit:
    """Value-incentivised preference optimisation (88): minimise `vpo_objective`, ℓ(r) − sign·α·J*(r).

    Args:
        wins: How often y₊ was preferred to y₋, ``[x, y₊, y₋]``. Any weights ≥ 0 will do.
        beta: The strength β > 0 of the KL penalty.
        alpha: The weight α ≥ 0 of the optimal value J*. At 0 this is `dpo`.
        sign: −1 is offline: the convex problem (92), which has a minimiser if α > 0 and π_cal > 0. 1 is one
            online update (91). For α > 0 that is not convex and may be unbounded, so it needs a ``bound``,
            and the result is the local minimiser reached from r = 0.
        pi_ref: The positive reference policy ``[x, y]``, uniform by default.
        pi_cal: The calibration policy ``[x, y]``, ``pi_ref`` by default.
        rho: The positive law ``[x]`` of the prompt, uniform by default.
        features: φ as ``[x, y, i]``, for rewards r = ⟨φ, θ⟩. Without it rewards are tabular.
        bound: Confines each θᵢ, or each tabular reward, to [−bound, bound].

    Returns:
        The ``policy[x, y]``, with its rewards ``r[x, y]`` and their parameters ``theta``.

    Raises:
        NoMinimiser: There is no ``bound``, and the objective keeps falling as the rewards grow.
    """
    problem = as_problem(as_wins(wins), beta, alpha, sign, pi_ref, pi_cal, rho)
    (X, Y), limit = problem[1].shape, _as_bound(bound, problem)
    basis, theta = _as_features(features, X, Y)
    r, policy = np.zeros((X, Y)), np.zeros((X, Y))
    if features is None and problem[5] >= 0 and X >= LANES:  # convex, with prompts enough to fill a vector
        warm_start(problem, limit, theta)
    done = refit(basis, problem, limit, 0, len(theta), theta, r)
    if bound is None and not (done and _clearly_finite(problem, r)):
        _check_existence(basis[0], problem, len(theta))
    if not done:
        raise Inaccurate(_STALLED)
    if features is None and bound is None:
        theta = r = r - r.mean(axis=1, keepdims=True)
    soften(r, problem[1], problem[4], np.zeros(X), policy)
    return PolicyFit(r, theta if features is None else theta[0], policy)


@floats_only("it draws random comparisons")
def vpo_online(
    r: ArrayLike,
    beta: float,
    *,
    rounds: int,
    bound: float,
    alpha: float | None = None,
    pi_ref: Optional = None,
    pi_cal: Optional = None,
    rho: Optional = None,
    features: Optional = None,
    trials: int = 1,
    seed: int = 0,
) -> PreferenceRun:
    """Online VPO with a local search for each update, starting from π_ref.

    Each round draws a prompt and two answers from the current policy, observes their comparison (78), and
    descends on (91) from the last estimate to a local minimiser. (91) is not convex, so this is not the
    tutorial's exact update: for small β and few rounds, the global minimiser often lies elsewhere.

    Args:
        r: The true rewards ``[x, y]``.
        beta: The strength β > 0 of the KL penalty.
        rounds: The number of comparisons.
        bound: Confines each θᵢ, or each tabular reward, to [−bound, bound].
        alpha: The weight α ≥ 0 of the optimal value, √rounds by default. At 0 this is iterated `dpo`.
        pi_ref: The positive reference policy ``[x, y]``, uniform by default.
        pi_cal: The calibration policy ``[x, y]``, ``pi_ref`` by default.
        rho: The positive law ``[x]`` of the prompt, uniform by default.
        features: φ as ``[x, y, i]``, for rewards r = ⟨φ, θ⟩. Without it rewards are tabular.
        trials: The number of independent runs.
        seed: Fixes the random draws.

    Returns:
        The last ``policy[trial, x, y]`` and ``r[trial, x, y]``, the data ``wins[trial, x, y₊, y₋]``, and
        ``gaps[trial, t]`` = J*(r*) − J(r*, πₜ), whose running sum is ``regret``.
    """
    truth, rounds, trials = as_rewards(r), as_count(rounds, "rounds", 1), as_count(trials, "trials", 1)
    X, Y = truth.shape
    check_room(trials * (rounds + X * Y * (Y + 2)), "ask for fewer trials or rounds")
    alpha, wins = math.sqrt(rounds) if alpha is None else alpha, np.zeros((trials, X, Y, Y))
    problem = as_problem(wins[0], beta, alpha, 1, pi_ref, pi_cal, rho)
    limit, (basis, start) = _as_bound(bound, problem, needed=True), _as_features(features, X, Y)
    states, prompts = streams(as_seed(seed), trials), alias_tables(problem[3])
    estimates, policies, gaps = np.zeros((trials, X, Y)), np.zeros((trials, X, Y)), np.zeros((trials, rounds))
    thetas = np.zeros((trials, *start.shape))

    def job(part: slice, spans: Spans) -> None:
        for first, last in spans:
            for i in range(part.start, part.stop):
                data, out = (wins[i], *problem[1:]), gaps[i, first:last]
                if not learn(basis, data, limit, truth, prompts, states[i], thetas[i], estimates[i], out):
                    raise Inaccurate(_STALLED)

    run_trials(job, trials=trials, steps=rounds, cost=1000 + len(basis[0]) * (Y + start.shape[1] + 5) ** 2)
    for estimate, policy in zip(estimates, policies, strict=True):
        soften(estimate, problem[1], problem[4], np.zeros(X), policy)
    return PreferenceRun(policies, estimates, wins.astype(np.int64), gaps)


def _as_bound(bound: float | None, problem: Problem, needed: bool = False) -> float:
    if bound is not None:
        return as_real(bound, "bound", 0, open_lo=True)
    if needed or problem[5] < 0:
        raise InputError("bound is needed online: the objective (91) can fall without limit as rewards grow")
    return math.inf


def _as_features(features: Optional, X: int, Y: int) -> tuple[Features, Array]:
    """The features of one block of prompts, and θ = 0 as ``[block, i]``."""
    phi = np.eye(Y)[None] if features is None else as_array(features, "features")
    if features is not None and (phi.ndim != 3 or phi.shape[:2] != (X, Y) or phi.size == 0):
        raise InputError(f"features must have shape ({X}, {Y}, d), as [prompt, answer, i], not {phi.shape}")
    count, _, d = phi.shape
    columns = aligned((d, Y, padded(count)))
    columns[..., :count] = phi.T
    reach = np.ones(d) if features is None else np.abs(columns).max(axis=(1, 2))
    return (read_only(phi.reshape(-1, d)), columns, reach, features is None), np.zeros((X // count, d))


def _clearly_finite(problem: Problem, r: Array) -> bool:
    """Whether a minimiser must exist: J* is coercive, or at ``r`` every win pulls far above the tolerance."""
    wins, _, pi_cal, _, _, weight = problem
    if weight > 0:
        return bool(pi_cal.min() > 0)
    return bool(wins.min(initial=math.inf, where=wins > 0) * math.exp(r.min() - r.max()) > 1e-9 * wins.sum())


def _check_existence(phi: Array, problem: Problem, blocks: int) -> None:
    """Look, by linear programming, for a direction along which no term rises and some term falls for ever.

    The terms fall as margins grow: of a winner over a loser, and of a calibration answer over any other.
    """
    from scipy.optimize import linprog

    wins, _, pi_cal, _, _, weight = problem
    Y = wins.shape[1]
    for block, pairs in enumerate(np.split((wins > 0) | (weight * pi_cal > 0)[:, :, None], blocks)):
        x, y, z = np.nonzero(pairs)
        margins = phi[x * Y + y] - phi[x * Y + z]
        if not margins.any():
            continue
        margins /= np.maximum(np.abs(margins).max(axis=0), np.finfo(float).tiny)
        found = linprog(-margins.sum(axis=0), -margins, np.zeros(len(x)), bounds=(-1, 1))
        if found.status != 0:
            raise Inaccurate(f"could not decide whether a minimiser exists: {found.message}")
        if (growth := margins @ found.x).max() > 1e-6:
            i = growth.argmax()
            raise NoMinimiser(
                f"no minimiser exists: on prompt {block + x[i]}, nothing in the data stops the reward of "
                f"answer {y[i]} from rising ever further above that of answer {z[i]}. Give a bound"
            )
