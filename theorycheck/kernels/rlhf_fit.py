"""Newton's method on the objective in ``rlhf``, and online VPO, which descends on (91) each round."""

import math

import numpy as np

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.random import uniform
from theorycheck.kernels.rlhf import Problem, chances, objective
from theorycheck.kernels.rlhf_slopes import Features, gradient, hessian, lay_out
from theorycheck.kernels.sampling import draw
from theorycheck.kernels.simd import LANES, greater, largest, load, splat, store, zero_tables
from theorycheck.kernels.soft import soften, tilt
from theorycheck.validation import Array

Scratch = tuple[Array, Array, Array]
"""The tables ``[·, y, x]``, vectors ``[·, i]`` and flags ``[i]`` that one block after another works in."""

_STEPS, _STEPS_EACH = 500, 50  # Newton steps allowed, and more for each coordinate, which may meet the box
_RADIUS = 16.0  # how far one step may move a reward at first; it widens after a long step succeeds
_REUSE = 1e-3  # the Hessian is kept until r has moved this share of the scale on which it varies
_RIDGE = 1e-12  # of the Hessian's terms: above their rounding, so a flat direction has a positive pivot
_SETTLED = 1e-15  # a predicted fall below this share of the objective's scale is rounding
_LEVEL = 1e-12  # so is a slope below this share of it
_OVERSHOOT = 1 + 1e-12  # a step meant to end on the box passes it, so that clipping lands on it exactly
_ARMIJO = 1e-4  # the share of the fall promised by the slope that a step must deliver
_SHORTEST = 1e-300  # a step halved to this is about to underflow


@kernel(vectorise=True)
def _multiply(matrix: Array, vector: Array, product: Array) -> None:
    """product ← matrix·vector."""
    for i in range(len(product)):
        total = 0.0
        for j in range(len(vector)):
            total += matrix[i, j] * vector[j]
        product[i] = total


@kernel(allocates=False)
def _direction(H: Array, g: Array, damping: Array, free: Array, U: Array, step: Array) -> bool:
    """The damped Newton step on the free coordinates, or else False and a way down that curves down.

    `linear.eliminate` cannot serve: it needs off-diagonal entries of one sign, and meets no bad pivot.
    """
    d = last = len(g)
    for i in range(d):
        for j in range(i):
            U[j, i] = H[i, j] if free[i] and free[j] else 0.0
        U[i, i], U[i, d] = (H[i, i] + damping[i], -g[i]) if free[i] else (1.0, 0.0)
        step[i] = 0.0
    for k in range(d):  # symmetric elimination on the upper triangle, with −g as column d
        if not U[k, k] > 0:
            last, step[k] = k, -1.0
            break
        U[k, k] = 1 / U[k, k]
        for i in range(k + 1, d):
            weight = U[k, i] * U[k, k]
            for j in range(i // LANES * LANES, d + 1, LANES):
                store(U, (i, j), load(U, (i, j)) - weight * load(U, (k, j)))
    for i in range(last - 1, -1, -1):
        total = U[i, last]
        for j in range(last - 1, i, -1):
            total -= U[i, j] * step[j]
        step[i] = total * U[i, i]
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
def _distance(u: Array, v: Array) -> float:
    most = splat(0.0)
    for y in range(len(u)):
        for x in range(0, u.shape[1], LANES):
            gap = load(u, (y, x)) - load(v, (y, x))
            most = greater(most, greater(gap, 0.0 - gap))
    return largest(most)


@kernel
def _value(phi: Array, problem: Problem, theta: Array) -> float:
    r, pi = np.zeros(problem[1].shape), np.zeros(problem[1].shape)
    _multiply(phi, theta, r.reshape(-1))
    return objective(r, problem, pi)


@kernel(allocates=False)
def minimise(features: Features, problem: Problem, bound: float, theta: Array, scratch: Scratch) -> bool:
    """Move θ to a local minimiser in the box |θᵢ| ≤ ``bound`` by projected Newton steps, or say False.

    A step is *settled* if its fall is too small to measure. The slope may still be the square root of that,
    so the step is taken unchecked. It is kept short and inside the box, where the Hessian can be trusted.
    """
    (phi, _, reach, _), (tables, vectors, free) = features, scratch
    wins, _, _, rho, beta, weight = problem
    Y, d = wins.shape[1], len(theta)
    r, moved, work, links, data = tables[0], tables[1], tables[2:6], tables[6 : 6 + Y], tables[6 + Y :]
    g, new_g, step, trial, size = vectors[0, :d], vectors[1, :d], vectors[2, :d], vectors[3, :d], vectors[4]
    damping, H, U = vectors[5], vectors[6 : 6 + d], vectors[6 + d :]
    smooth, stale = min(beta, 1.0) if weight != 0 else 1.0, math.inf  # the Hessian varies on this scale of r
    scale, radius = wins.sum() + abs(weight) * (1 + beta) * rho.sum(), _RADIUS
    retries = d  # a settled step that ends on the box can bind a coordinate, or free one

    lay_out(problem, data)
    gradient(features, data, beta, theta, work, r, links, g)
    for _ in range(_STEPS + _STEPS_EACH * d):
        if stale > _REUSE * smooth:
            hessian(features, links, work, H, size)
            stale = 0.0
        for i in range(d):  # the damping makes flat directions harmless, and bounds the step
            damping[i] = _RIDGE * size[i] + abs(g[i]) * reach[i] / radius
            free[i] = damping[i] > 0 and (abs(theta[i]) < bound or theta[i] * g[i] > 0)
        blocked = convex = True
        while blocked:
            convex, blocked = _direction(H, g, damping, free, U, step), False
            for i in range(d):
                if abs(theta[i]) >= bound and theta[i] * step[i] > 0:
                    free[i], blocked = False, True
        settled = convex and -_dot(g, step) <= _SETTLED * scale
        edge, farthest = math.inf, 0.0  # how far the step can go before it meets the box, and its effect on r
        for i in range(d):
            if step[i] != 0:
                edge = min(edge, (math.copysign(bound, step[i]) - theta[i]) / step[i] * _OVERSHOOT)
                farthest += abs(step[i]) * reach[i]
        if settled:
            if farthest > smooth / 2:  # more damping shortens the flat directions, and spares the curved ones
                radius = min(radius / farthest, 1.0) * smooth / 4
                continue
            boxed = sloping = False
            for i in range(d):
                theta[i] = min(max(theta[i] + min(edge, 1.0) * step[i], -bound), bound)
                boxed |= abs(theta[i]) >= bound
                sloping |= free[i] and abs(g[i]) > _LEVEL * scale * reach[i]
            if not (boxed and sloping and retries > 0):
                return True
            gradient(features, data, beta, theta, work, r, links, g)
            retries, stale = retries - 1, stale + farthest
            continue

        # With no box the problem is convex, so rounding made it curve down, and the step must stay finite.
        t, before, length = 1.0 if convex or math.isinf(edge) else edge, math.nan, 0.0
        while True:
            for i in range(d):
                trial[i] = min(max(theta[i] + t * step[i], -bound), bound)
            gradient(features, data, beta, trial, work, moved, links, new_g)
            first = last = 0.0  # the slopes at both ends of the step
            for i in range(d):
                first += g[i] * (trial[i] - theta[i])
                last += new_g[i] * (trial[i] - theta[i])
            length = _distance(moved, r)
            if length < smooth / 2:  # the trapezoid rule, free of logarithms and of cancellation
                change = (first + last) / 2
            elif weight >= 0 and last <= _ARMIJO * first:  # a convex function falls by at least this
                change = last
            else:
                before = _value(phi, problem, theta) if math.isnan(before) else before
                change = _value(phi, problem, trial) - before
            if change <= _ARMIJO * min(first, 0.0):
                break
            if not t > _SHORTEST:
                return False
            t = edge if t / 2 < edge < t else t / 2
        for i in range(d):
            theta[i] = trial[i]
        r, moved, g, new_g = moved, r, new_g, g
        radius, stale = max(_RADIUS, 4 * length), stale + length
    return False


@kernel
def refit(
    features: Features, problem: Problem, bound: float, first: int, last: int, theta: Array, r: Array
) -> bool:
    """Refit ``theta[first:last]`` and its rows of ``r``. A block is a run of prompts with its own parameters.

    Linear rewards are one block. Tabular rewards have a block for each prompt, with one-hot features.
    """
    wins, pi_ref, pi_cal, rho, beta, weight = problem
    count, (d, Y, width) = len(wins) // len(theta), features[1].shape
    vectors = zero_tables(1, 2 * d + 6, (d // LANES + 1) * LANES)[0]
    scratch = zero_tables(2 * Y + 9, Y, width), vectors, np.zeros(d, np.bool_)
    for block in range(first, last):
        lo, hi = block * count, (block + 1) * count
        part = (wins[lo:hi], pi_ref[lo:hi], pi_cal[lo:hi], rho[lo:hi], beta, weight)
        done = minimise(features, part, bound, theta[block], scratch)
        _multiply(features[0], theta[block], r[lo:hi].reshape(-1))
        if not done:
            return False
    return True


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
    """One round of VPO for each entry of ``gaps``, which receives J*(r*) − J(r*, π) of the policy played."""
    wins, pi_ref, _, rho, beta, _ = problem
    X, Y = r.shape
    pi, best, losses = np.zeros((X, Y)), np.zeros(X), np.zeros(X)
    soften(truth, pi_ref, beta, best, pi)
    count, lo, hi = X // len(theta), 0, X
    for t in range(len(gaps)):
        for x in range(lo, hi):  # the prompts whose policy has changed
            losses[x] = best[x] - tilt(r, pi_ref, beta, x, pi)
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
        if not refit(features, problem, bound, x // count, hi // count, theta, r):
            return False
    return True
