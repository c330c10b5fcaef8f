"""Preference learning (Chi, Chen and Wei, Section 8): the objective (88), its minimisation, and online VPO.

Rewards are linear, r[x, y] = ⟨φ(x, y), θ⟩. ``weight`` is −sign·α, so the objective is ℓ(r) + weight·J*(r),
taken at r less its mean under (ρ, π_cal). A weight of 0 is the MLE, and DPO.
"""

import math

import numpy as np

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.random import uniform
from theorycheck.kernels.sampling import draw
from theorycheck.mdp.checks import Array

Problem = tuple[Array, Array, Array, Array, float, float]
"""``wins[x, y₊, y₋]``, ``pi_ref[x, y]``, ``pi_cal[x, y]``, ``rho[x]``, ``beta`` and ``weight``."""

Features = tuple[Array, Array, Array, bool]
"""φ as ``[x·y, i]`` and as ``[i, y·x]``, the largest |φ| of each coordinate i, and whether φ is one-hot."""


@kernel
def chances(lead: float) -> tuple[float, float]:
    """σ(lead) and σ(−lead), each accurate in both tails."""
    odds = math.exp(-abs(lead))
    likely = 1 / (1 + odds)
    return (likely, odds * likely) if lead >= 0 else (odds * likely, likely)


@kernel
def likelihood(r: Array, wins: Array) -> float:
    """The negative log-likelihood (80)."""
    X, Y = r.shape
    total = 0.0
    for x in range(X):
        for y in range(Y):
            for z in range(Y):
                if wins[x, y, z] != 0:
                    deficit = r[x, z] - r[x, y]
                    total += wins[x, y, z] * (max(deficit, 0.0) + math.log1p(math.exp(-abs(deficit))))
    return total


@kernel
def tilt(r: Array, pi_ref: Array, beta: float, x: int, pi: Array) -> float:
    """Write the policy (83) of prompt x into ``pi[x]``, and return log Z(r, x)."""
    top, total = r[x, 0], 0.0
    for y in range(r.shape[1]):
        top = max(top, r[x, y])
    for y in range(r.shape[1]):
        pi[x, y] = pi_ref[x, y] * math.exp((r[x, y] - top) / beta)
        total += pi[x, y]
    for y in range(r.shape[1]):
        pi[x, y] /= total
    return top / beta + math.log(total)


@kernel
def tilt_all(r: Array, pi_ref: Array, beta: float, pi: Array, log_Z: Array) -> None:
    """`tilt` for every prompt."""
    for x in range(len(r)):
        log_Z[x] = tilt(r, pi_ref, beta, x, pi)


@kernel
def objective(r: Array, problem: Problem, pi: Array) -> float:
    """The objective (88) at the calibrated shift of ``r``. ``pi`` is left holding π_r."""
    wins, pi_ref, pi_cal, rho, beta, weight = problem
    total = likelihood(r, wins)
    for x in range(len(r)):
        value = beta * tilt(r, pi_ref, beta, x, pi)
        for y in range(r.shape[1]):
            value -= pi_cal[x, y] * r[x, y]
        total += weight * rho[x] * value
    return total


@kernel(vectorise=True)
def multiply(matrix: Array, vector: Array, product: Array) -> None:
    """product ← matrix·vector."""
    for i in range(len(product)):
        total = 0.0
        for j in range(len(vector)):
            total += matrix[i, j] * vector[j]
        product[i] = total


@kernel(vectorise=True)
def _slopes(r: Array, problem: Problem, pi: Array, odds: Array, slope: Array, links: Array) -> None:
    """The gradient ``slope[y, x]`` in r, and the Hessian, which is the Laplacian of ``links[y, z, x]``.

    The diagonal of ``links`` is left holding the size of the terms that make up each row.
    """
    wins, pi_ref, pi_cal, rho, beta, weight = problem
    X, Y = r.shape
    for x in range(X):
        top, bias = beta * tilt(r, pi_ref, beta, x, pi), weight * rho[x]
        stiffness = bias / beta
        for y in range(Y):
            odds[y] = math.exp(min(r[x, y] - top, 700.0))
        for y in range(Y):
            total = size = 0.0
            for z in range(y):
                both = odds[y] + odds[z]
                p, q = odds[y] / both, odds[z] / both
                if not 1e-200 < both < 1e200:
                    p, q = chances(r[x, y] - r[x, z])
                won, lost = wins[x, y, z], wins[x, z, y]
                pull = lost * p - won * q + bias * (pi[x, y] * pi_cal[x, z] - pi[x, z] * pi_cal[x, y])
                fit, spread = (won + lost) * p * q, stiffness * pi[x, y] * pi[x, z]
                links[y, z, x] = fit + spread
                total, size = total + pull, size + fit + abs(spread)
                slope[z, x] -= pull
                links[z, z, x] += fit + abs(spread)
            slope[y, x], links[y, y, x] = total, size


@kernel(vectorise=True)
def _hessian(features: Features, links: Array, pulled: Array, H: Array, size: Array) -> None:
    """The lower triangle of the Hessian in θ, and the ``size`` of the terms that make up its diagonal."""
    _, columns, _, one_hot = features
    (Y, _, X), d = links.shape, len(H)
    if one_hot:
        for y in range(Y):
            H[y, y], size[y] = 0.0, links[y, y, 0]
            for z in range(y):
                H[y, z] = -links[y, z, 0]
                H[y, y] += links[y, z, 0]
                H[z, z] += links[y, z, 0]
        return
    for i in range(d):
        phi, total = columns[i].reshape(Y, X), 0.0
        for y in range(Y):
            for x in range(X):
                pulled[y, x] = 0.0
                total += links[y, y, x] * phi[y, x] * phi[y, x]
            for z in range(y):
                for x in range(X):
                    force = links[y, z, x] * (phi[y, x] - phi[z, x])
                    pulled[y, x] += force
                    pulled[z, x] -= force
        size[i] = total
        multiply(columns, pulled.reshape(-1), H[i, : i + 1])


@kernel(vectorise=True)
def _direction(H: Array, g: Array, damping: Array, free: Array, L: Array, step: Array) -> bool:
    """The damped Newton step on the free coordinates, or else False and a way down that curves down."""
    d = last = len(g)
    for i in range(d):
        step[i] = 0.0
    for i in range(d):  # Cholesky, with the forward substitution of −g alongside
        for j in range(i + 1):
            total = H[i, j] if free[i] and free[j] else 0.0
            for k in range(j):
                total -= L[i, k] * L[j, k]
            L[i, j] = total / L[j, j] if j < i else total + (damping[i] if free[i] else 1.0)
        if not L[i, i] > 0:
            last = i
            break
        L[i, i], total = math.sqrt(L[i, i]), -g[i] if free[i] else 0.0
        for k in range(i):
            total -= L[i, k] * step[k]
        step[i] = total / L[i, i]
    if last < d:
        for k in range(last):
            step[k] = -L[last, k]
        step[last] = 1.0
    for i in range(last - 1, -1, -1):
        step[i] /= L[i, i]
        for k in range(i):
            step[k] -= L[i, k] * step[i]
    if last < d and _dot(g, step) > 0:
        for i in range(d):
            step[i] = -step[i]
    return last == d


@kernel(vectorise=True)
def _dot(u: Array, v: Array) -> float:
    total = 0.0
    for i in range(len(u)):
        total += u[i] * v[i]
    return total


@kernel
def minimise(features: Features, problem: Problem, bound: float, theta: Array) -> bool:
    """Move θ to a local minimiser in the box |θᵢ| ≤ ``bound`` by projected Newton steps, or say False."""
    phi, columns, reach, _ = features
    wins, _, _, rho, beta, weight = problem
    (X, Y, _), d = wins.shape, len(theta)
    by_prompt, by_answer, vectors = np.zeros((3, X, Y)), np.zeros((Y + 3, Y, X)), np.zeros((2 * d + 6, d))
    r, moved, pi, free = by_prompt[0], by_prompt[1], by_prompt[2], np.zeros(d, np.bool_)
    slope, pulled, odds, links = by_answer[0], by_answer[1], by_answer[2].reshape(-1), by_answer[3:]
    g, new_g, step, trial, size = vectors[0], vectors[1], vectors[2], vectors[3], vectors[4]
    damping, H, L = vectors[5], vectors[6 : 6 + d], vectors[6 + d :]
    smooth, stale = min(beta, 1.0) if weight != 0 else 1.0, math.inf  # the Hessian varies on this scale of r
    scale, radius = wins.sum() + abs(weight) * (1 + beta) * rho.sum(), 16.0

    multiply(phi, theta, r.reshape(-1))
    _slopes(r, problem, pi, odds, slope, links)
    multiply(columns, slope.reshape(-1), g)
    for _ in range(500 + 50 * d):
        if stale > 1e-3 * smooth:
            _hessian(features, links, pulled, H, size)
            stale = 0.0
        for i in range(d):  # the damping makes flat directions harmless, and bounds the step
            damping[i] = 1e-12 * size[i] + abs(g[i]) * reach[i] / radius
            free[i] = damping[i] > 0 and (abs(theta[i]) < bound or theta[i] * g[i] > 0)
        blocked = convex = True
        while blocked:
            convex, blocked = _direction(H, g, damping, free, L, step), False
            for i in range(d):
                if abs(theta[i]) >= bound and theta[i] * step[i] > 0:
                    free[i], blocked = False, True
        settled = convex and -_dot(g, step) <= 1e-15 * scale

        edge = math.inf  # how far the step can go before it meets the box
        for i in range(d):
            if step[i] != 0:
                edge = min(edge, (math.copysign(bound, step[i]) - theta[i]) / step[i] * (1 + 1e-12))
        t, before, length = 1.0 if convex else edge, math.nan, 0.0
        while True:
            for i in range(d):
                trial[i] = min(max(theta[i] + t * step[i], -bound), bound)
            if settled:
                break
            multiply(phi, trial, moved.reshape(-1))
            _slopes(moved, problem, pi, odds, slope, links)
            multiply(columns, slope.reshape(-1), new_g)
            first = last = length = 0.0  # the slopes at both ends of the step, and its length in r
            for i in range(d):
                first += g[i] * (trial[i] - theta[i])
                last += new_g[i] * (trial[i] - theta[i])
            for x in range(X):
                for y in range(Y):
                    length = max(length, abs(moved[x, y] - r[x, y]))
            if length < smooth / 2:  # the trapezoid rule, free of logarithms and of cancellation
                change = (first + last) / 2
            elif weight >= 0 and last <= 1e-4 * first:  # a convex function falls by at least this
                change = last
            else:
                before = objective(r, problem, pi) if math.isnan(before) else before
                change = objective(moved, problem, pi) - before
            if change <= 1e-4 * min(first, 0.0):
                break
            if not t > 1e-300:
                return False
            t = edge if t / 2 < edge < t else t / 2
        for i in range(d):
            theta[i] = trial[i]
        if settled:
            return True
        r, moved, g, new_g = moved, r, new_g, g
        radius, stale = max(16.0, 4 * length), stale + length
    return False


@kernel
def refit(features: Features, problem: Problem, bound: float, block: int, theta: Array, r: Array) -> bool:
    """Refit ``theta[block]`` and its rows of ``r``. A block is a run of prompts with its own parameters.

    Linear rewards are one block. Tabular rewards have a block for each prompt, with one-hot features.
    """
    wins, pi_ref, pi_cal, rho, beta, weight = problem
    count = len(wins) // len(theta)
    lo, hi = block * count, (block + 1) * count
    part = (wins[lo:hi], pi_ref[lo:hi], pi_cal[lo:hi], rho[lo:hi], beta, weight)
    done = minimise(features, part, bound, theta[block])
    multiply(features[0], theta[block], r[lo:hi].reshape(-1))
    return done


@kernel
def _sample(p: Array, state: Array) -> int:
    u, y = uniform(state), 0
    while y + 1 < len(p) and u >= p[y]:
        u -= p[y]
        y += 1
    return y


@kernel
def learn(
    features: Features,
    problem: Problem,
    bound: float,
    truth: Array,
    prompts: Array,
    state: Array,
    theta: Array,
    r: Array,
    gaps: Array,
) -> bool:
    """One round of (91) for each entry of ``gaps``, which receives J*(r*) − J(r*, π) of the policy played."""
    wins, pi_ref, _, rho, beta, _ = problem
    X, Y = r.shape
    pi, best, losses = np.zeros((X, Y)), np.zeros(X), np.zeros(X)
    tilt_all(truth, pi_ref, beta, pi, best)
    count, lo, hi = X // len(theta), 0, X
    for t in range(len(gaps)):
        for x in range(lo, hi):  # the prompts whose policy has changed
            losses[x] = beta * (best[x] - tilt(r, pi_ref, beta, x, pi))
            for y in range(Y):
                losses[x] -= pi[x, y] * (truth[x, y] - r[x, y])
        gaps[t] = max(_dot(rho, losses), 0.0)
        x = draw(prompts, 0, state)
        y, z = _sample(pi[x], state), _sample(pi[x], state)
        if uniform(state) >= chances(truth[x, y] - truth[x, z])[0]:
            y, z = z, y
        wins[x, y, z] += 1
        lo = x - x % count
        hi = lo + count
        if not refit(features, problem, bound, x // count, theta, r):
            return False
    return True
