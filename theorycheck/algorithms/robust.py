"""Distributionally robust planning and learning (Chi, Chen and Wei, §7).

For each pair (s, a) an adversary picks any q within ``sigma`` of p = P[s, a], as measured by ``divergence``:

- ``"tv"``: ½‖q − p‖₁, as in (64). Mass may leave the support of p.
- ``"chi2"``: Σ(q − p)²/p.
- ``"kl"``: Σ q·log(q/p).

Total variation replays exactly throughout, and χ² in single backups. The rest works in floats only.
"""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import theorycheck.exact as exact
from theorycheck.algorithms.chains import (
    SMALL,
    chain_values,
    improving_policies,
    last_solution,
    q_values,
    tie_tolerance,
)
from theorycheck.algorithms.generative import SAMPLES, map_counts, pair_rows
from theorycheck.algorithms.iteration import Iterates, iterate, iterates_of
from theorycheck.algorithms.planning import Solution, Values
from theorycheck.algorithms.tables import (
    as_discounted,
    as_policy,
    check_room,
    greedy_values,
    masked,
    offered_actions,
    read_only,
    suited,
)
from theorycheck.algorithms.trials import as_seed, one_thread
from theorycheck.equations import defined_by
from theorycheck.errors import InputError, NotExact
from theorycheck.exact.markers import floats_only
from theorycheck.kernels.random import streams
from theorycheck.kernels.robust import chi2_backup, tv_backup
from theorycheck.kernels.robust_kl import kl_backup
from theorycheck.kernels.robust_planning import BACKUPS, lower_records, solve_robustly
from theorycheck.mdp.model import MDP
from theorycheck.validation import Array, as_array, as_count, as_distributions, as_real, is_exact

DIVERGENCES = ("tv", "chi2", "kl")

_UNWANTED = np.empty((0, 0, 0))


@dataclass(frozen=True, eq=False)
class WorstCase:
    """The least expectation ``value`` over a ball, and a distribution ``q`` that attains it."""

    value: float
    q: Array


def _minimisers(P: Array, V: Array, sigma: float, divergence: str) -> list[Array]:
    """For each vector in ``V``, the worst distribution around each row of ``P``."""
    rows = P.reshape(-1, P.shape[-1])
    worst = (
        [worst_case(p, values, sigma, divergence).q for p in rows] for values in V.reshape(-1, V.shape[-1])
    )
    return [np.reshape(found, P.shape) for found in worst]


def _least_mean(let: Any, p: Any, V: Any, sigma: Any, divergence: str = "tv") -> Any:
    """The value alone, since several distributions may attain it."""
    p = let.distributions(p, "p")
    if p.ndim != 1:
        let.refuse("several distributions at once")
    V, sigma = let.reals(V, "V", p.shape), let.real(sigma, "sigma", 0)
    return SimpleNamespace(value=let.least_mean(p, V, sigma, divergence, _minimisers))


def _worst_step_on(let: Any, mdp: Any, V: Any, sigma: Any, divergence: str) -> Any:
    """For the prover: r + γ·inf qV."""
    return mdp.r + mdp.gamma * let.least_mean(mdp.P, V, let.real(sigma, "sigma", 0), divergence, _minimisers)


@defined_by(_least_mean)
def worst_case(p: ArrayLike, V: ArrayLike, sigma: float, divergence: str = "tv") -> WorstCase:
    """The least qV over the distributions q within σ of p: Lemma 7.1 for total variation.

    Args:
        p: The nominal distribution ``[s]``.
        V: The value ``[s]`` of each outcome.
        sigma: The radius σ ≥ 0 of the ball.
        divergence: "tv" for ½‖q − p‖₁, "chi2" for Σ(q − p)²/p, or "kl" for Σ q·log(q/p).

    Returns:
        The least ``value``, and a distribution ``q[s]`` that attains it.

    Example:
        In total variation, mass σ moves from the best outcome to the worst.

        >>> import theorycheck as tc
        >>> worst = tc.worst_case([0.5, 0.5], V=[0, 1], sigma=0.25)
        >>> float(worst.value), worst.q
        (0.25, array([0.75, 0.25]))
    """
    inexact = not (is_exact(p) or is_exact(V) or is_exact(sigma))
    return (_worst_case if inexact else exact.exactly(_worst_case))(p, V, sigma, divergence)


def worst_kernel(mdp: MDP, V: ArrayLike, sigma: float, divergence: str = "tv") -> Array:
    """The kernel ``[s, a, s']`` in the uncertainty set (62) whose every row has the least mean of ``V``."""
    return suited(as_discounted(mdp), _worst_kernel)(mdp, V, sigma, divergence)


def _robust_backup(let: Any, mdp: Any, Q: Any, sigma: Any, divergence: str = "tv") -> Any:
    mdp = let.discounted(mdp)
    return _worst_step_on(let, mdp, let.reals(Q, "Q", mdp.r.shape).max(-1), sigma, divergence)


@defined_by(_robust_backup)
def robust_bellman(mdp: MDP, Q: ArrayLike, sigma: float, divergence: str = "tv") -> Array:
    """One robust backup (68): T^σQ(s, a) = r(s, a) + γ·inf qV, with V = max_a Q.

    The infimum is over the distributions q within σ of p = P[s, a].

    Args:
        mdp: The nominal discounted model.
        Q: Any table ``[s, a]``.
        sigma: The radius σ ≥ 0 of each ball.
        divergence: "tv" for ½‖q − p‖₁, "chi2" for Σ(q − p)²/p, or "kl" for Σ q·log(q/p).

    Returns:
        T^σQ as ``[s, a]``.
    """
    return masked(mdp, suited(as_discounted(mdp), _bellman)(mdp, Q, sigma, divergence))


def _robust_consistency(let: Any, mdp: Any, policy: Any, sigma: Any, divergence: str = "tv") -> Values:
    mdp = let.discounted(mdp)
    pi = let.policy(mdp, policy)
    mark, data = r"_{\sigma}^{" + let.label(pi, r"\pi") + "}", (mdp, pi, let.reals(sigma), divergence)
    Q = let.unknown(f"Q{mark}", mdp.r.shape, lambda *data: robust_evaluate(*data).Q, *data)
    V = let.named(f"V{mark}", (pi * Q).sum(-1), "the policy's action")
    let.define(Q, _worst_step_on(let, mdp, V, sigma, divergence), "the robust Bellman equation")
    return Values(V.copy(), Q.copy())


@defined_by(_robust_consistency)
def robust_evaluate(mdp: MDP, policy: ArrayLike, sigma: float, divergence: str = "tv") -> Values:
    """The robust values (65) of a policy: its least values over the uncertainty set, accurate to rounding.

    Args:
        mdp: The nominal discounted model.
        policy: Actions ``[s]``, or probabilities ``[s, a]``.
        sigma: The radius σ ≥ 0 of each ball.
        divergence: "tv" for ½‖q − p‖₁, "chi2" for Σ(q − p)²/p, or "kl" for Σ q·log(q/p).

    Returns:
        V^{π,σ} as ``V[s]`` and Q^{π,σ} as ``Q[s, a]``.
    """
    V, Q = suited(as_discounted(mdp), _evaluate)(mdp, policy, sigma, divergence)
    return Values(V, masked(mdp, Q))


def _robust_optimality(let: Any, mdp: Any, sigma: Any, divergence: str = "tv") -> Solution:
    mdp = let.discounted(mdp)
    Q = let.unknown(
        r"Q_{\sigma}^*", mdp.r.shape, lambda *data: robust_solve(*data).Q, mdp, let.reals(sigma), divergence
    )
    V = let.named(r"V_{\sigma}^*", Q.max(-1))
    let.define(Q, _worst_step_on(let, mdp, V, sigma, divergence), "the robust Bellman equation")
    return Solution(V.copy(), Q.copy(), Q.argmax(-1))


@defined_by(_robust_optimality)
def robust_solve(mdp: MDP, sigma: float, divergence: str = "tv") -> Solution:
    """The robust optimal values (66): the fixed point of `robust_bellman`, accurate to rounding.

    Args:
        mdp: The nominal discounted model.
        sigma: The radius σ ≥ 0 of each ball.
        divergence: "tv" for ½‖q − p‖₁, "chi2" for Σ(q − p)²/p, or "kl" for Σ q·log(q/p).

    Returns:
        V^{*,σ} as ``V[s]``, Q^{*,σ} as ``Q[s, a]``, and the lowest-numbered optimal actions ``policy[s]``.

    Example:
        Both states are absorbing, and state 0 pays 1. The adversary leaks mass σ from it in each step, which
        leaves it the value 1/(1 − γ(1−σ)) = 4/3.

        >>> import theorycheck as tc
        >>> mdp = tc.MDP(P=[[[1, 0]], [[0, 1]]], r=[[1], [0]], gamma=0.5)
        >>> tc.robust_solve(mdp, sigma=0.5).V.round(4).tolist()
        [1.3333, 0.0]
    """
    V, Q, policy = suited(as_discounted(mdp), _solve)(mdp, sigma, divergence)
    return Solution(V, masked(mdp, Q), offered_actions(mdp, policy))


def _robust_backups(let: Any, mdp: Any, sigma: Any, divergence: str = "tv", **options: Any) -> Iterates:
    def kernel(steps: int, Q0: Array, *data: Any) -> Any:
        return robust_value_iteration(*data, steps=steps, Q0=Q0, history=True).history

    mdp = let.discounted(mdp)
    data = mdp, let.real(sigma, "sigma", 0), divergence
    return iterates_of(
        let, mdp, lambda V: _worst_step_on(let, mdp, V, sigma, divergence), kernel, data, **options
    )


@defined_by(_robust_backups)
def robust_value_iteration(
    mdp: MDP,
    sigma: float,
    divergence: str = "tv",
    *,
    steps: int | None = None,
    epsilon: float | None = None,
    Q0: ArrayLike | None = None,
    history: bool = False,
) -> Iterates:
    """DRVI (69): Q_k = T^σQ_{k−1}, where T^σ is `robust_bellman`. Give either ``steps`` or ``epsilon``.

    Args:
        mdp: The nominal discounted model.
        sigma: The radius σ ≥ 0 of each ball.
        divergence: "tv" for ½‖q − p‖₁, "chi2" for Σ(q − p)²/p, or "kl" for Σ q·log(q/p).
        steps: The number of backups.
        epsilon: Stop once the last change guarantees ‖Q_k − Q^{*,σ}‖∞ ≤ ε.
        Q0: The first table ``[s, a]``, zero by default.
        history: Whether to keep every iterate.

    Returns:
        The iterates, as `value_iteration` returns them.
    """
    return suited(as_discounted(mdp), _iterate)(mdp, sigma, divergence, steps, epsilon, Q0, history)


@floats_only(SAMPLES)
def robust_model_based(
    mdp: MDP,
    sigma: float,
    divergence: str = "tv",
    *,
    samples: int,
    steps: int | None = None,
    trials: int = 1,
    seed: int = 0,
) -> Solution:
    """Plan robustly around the frequencies (73) of the draws that `sample_counts` makes.

    Args:
        mdp: The nominal discounted model, which is sampled.
        sigma: The radius σ ≥ 0 of each ball.
        divergence: "tv" for ½‖q − p‖₁, "chi2" for Σ(q − p)²/p, or "kl" for Σ q·log(q/p).
        samples: The number of draws from each pair.
        steps: Return the greedy policy (74) after this many backups of DRVI. By default each empirical model
            is solved.
        trials: The number of independent runs.
        seed: Fixes the random draws.

    Returns:
        ``V[trial, s]``, ``Q[trial, s, a]`` and ``policy[trial, s]``. The values are those of the empirical
        model, not the policy's true ones.
    """
    mdp, samples, trials = as_discounted(mdp), as_count(samples, "samples", 1), as_count(trials, "trials", 1)
    check_room(trials * mdp.S * (mdp.A + 2), "ask for fewer trials")
    backup, radius = _ball(sigma, divergence, mdp.P)
    steps, rows = None if steps is None else as_count(steps, "steps"), pair_rows(mdp)
    V, Q = np.empty((trials, mdp.S)), np.empty((trials, mdp.S, mdp.A))
    policy = np.empty((trials, mdp.S), np.int64)

    def solve_together(part: slice, counts: Array) -> None:
        P, worst = read_only((counts / samples).take(rows, axis=1)), np.empty(mdp.P.shape)
        ball, out = (BACKUPS.index(backup), radius), (V[part], Q[part], policy[part])
        solve_robustly(P, mdp.r, mdp.gamma, *ball, tie_tolerance(mdp), worst, read_only(worst), *out)

    def plan(part: slice, counts: Array) -> None:
        for trial, P in enumerate((counts / samples).take(rows, axis=1), part.start):
            model = _with_kernel(mdp, P)
            if steps is None:
                found = robust_solve(model, sigma, divergence)
            else:
                found = robust_value_iteration(model, sigma, divergence, steps=steps)
            V[trial], Q[trial], policy[trial] = found.V, found.Q, found.policy

    states = streams(as_seed(seed), trials)
    if mdp.S <= SMALL and steps is None:
        map_counts(solve_together, mdp, samples, states, extra=500 + 50 * mdp.P.size)
    else:
        with one_thread() if mdp.S <= SMALL else contextlib.nullcontext():  # small backups hold the GIL
            map_counts(plan, mdp, samples, states, extra=(steps or 50) * (2e3 + mdp.P.size))
    return Solution(V, masked(mdp, Q), offered_actions(mdp, policy))


def _ball(sigma: Any, divergence: str, P: Array) -> tuple[Callable[..., None], float]:
    """The backup kernel and the radius to give it. Every ball of radius 0 is the same."""
    if not isinstance(divergence, str) or divergence not in DIVERGENCES:
        raise InputError(f"divergence must be one of {', '.join(map(repr, DIVERGENCES))}, not {divergence!r}")
    sigma = as_real(sigma, "sigma", 0)
    if is_exact(P):
        sigma = exact.exact_data(sigma)
    if divergence == "tv" or sigma == 0:
        return tv_backup, min(sigma, 1.0)
    if divergence == "kl" and is_exact(P):
        raise NotExact("the worst case in a Kullback–Leibler ball is found by iteration")
    return chi2_backup if divergence == "chi2" else kl_backup, sigma


def _with_kernel(mdp: MDP, P: Array) -> MDP:
    return MDP.trusted(**{**vars(mdp), "P": read_only(P)})


def _worst_case(p: ArrayLike, V: ArrayLike, sigma: float, divergence: str) -> WorstCase:
    p = as_distributions(p, "p")
    if p.ndim != 1:
        raise InputError(f"p must be one distribution, not an array of shape {p.shape}")
    P, r, value, q = np.zeros((1, 1, len(p))), np.zeros((1, 1)), np.empty((1, 1)), np.empty((1, 1, len(p)))
    P += p
    P.flags.writeable = r.flags.writeable = False
    backup, sigma = _ball(sigma, divergence, P)
    backup(P, r, 1.0, sigma, as_array(V, "V", p.shape).copy(), value, q)
    return WorstCase(value[0, 0], q[0, 0])


def _worst_kernel(mdp: MDP, V: ArrayLike, sigma: float, divergence: str) -> Array:
    backup, sigma = _ball(sigma, divergence, mdp.P)
    V, worst = as_array(V, "V", (mdp.S,)) + np.zeros(mdp.S), np.empty(mdp.P.shape)
    backup(mdp.P, mdp.r, mdp.gamma, sigma, V, np.empty(mdp.r.shape), worst)
    return worst


def _bellman(mdp: MDP, Q: ArrayLike, sigma: float, divergence: str) -> Array:
    backup, sigma = _ball(sigma, divergence, mdp.P)
    V, TQ = greedy_values(mdp, Q), np.empty(mdp.r.shape)
    backup(mdp.P, mdp.r, mdp.gamma, sigma, V, TQ, _UNWANTED)
    return TQ


def _iterate(mdp: MDP, sigma: float, divergence: str, *options: Any) -> Iterates:
    backup, sigma = _ball(sigma, divergence, mdp.P)
    return iterate(mdp, lambda V, Q: backup(mdp.P, mdp.r, mdp.gamma, sigma, V, Q, _UNWANTED), *options)


def _adversary(mdp: MDP, sigma: float, divergence: str) -> Callable[[Array], MDP]:
    """A function from ``pi[s, a]`` to the model in the uncertainty set that is worst for it.

    It is policy iteration for the adversary, started from the last answer. Values only fall, and it stops
    when none does by more than rounding.
    """
    backup, sigma = _ball(sigma, divergence, mdp.P)
    if mdp.exact and backup is not tv_backup:
        raise NotExact("robust values in a χ² ball are found by iteration")
    model, eps, unused = mdp, tie_tolerance(mdp), np.empty(mdp.r.shape)

    def worst_for(pi: Array) -> MDP:
        nonlocal model
        V = chain_values(model, pi)
        record = V.copy()
        while True:
            P = np.empty(mdp.P.shape)
            backup(mdp.P, mdp.r, mdp.gamma, sigma, V, unused, P)
            model = _with_kernel(mdp, P)
            V = chain_values(model, pi)
            if not lower_records(V, record, eps):
                return model

    return worst_for


def _evaluate(mdp: MDP, policy: ArrayLike, sigma: float, divergence: str) -> tuple[Array, Array]:
    pi = as_policy(mdp, policy)
    model = _adversary(mdp, sigma, divergence)(pi)
    V = chain_values(model, pi)
    return V, q_values(model, V)


def _solve(mdp: MDP, sigma: float, divergence: str) -> tuple[Array, Array, Array]:
    return last_solution(
        improving_policies(mdp, mdp.r.argmax(axis=1), adversary=_adversary(mdp, sigma, divergence))
    )
