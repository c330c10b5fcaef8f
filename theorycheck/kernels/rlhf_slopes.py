"""The gradient and Hessian of the objective in ``rlhf``, with eight prompts to a vector."""

import math

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.rlhf import Problem
from theorycheck.kernels.simd import (
    LANES,
    exp,
    greater,
    largest,
    lesser,
    load,
    splat,
    store,
    summed,
    zero_tables,
)
from theorycheck.kernels.simplex import softmax, tops
from theorycheck.validation import Array

Features = tuple[Array, Array, Array, bool]
"""φ as ``[x·y, i]`` and, padded, ``[i, y, x]``; each coordinate's largest |φ|; whether φ is one-hot."""

_WIDE_SPREAD = 400  # rewards further apart have odds near underflow, so each pair gets its own exponentials
_STRIDE = 2.0  # the furthest that a sweep of the warm start moves a reward
_BRISK = 0.8  # once a sweep's step is over this share of the last, Newton's method is quicker
_CLOSE = 1e-8  # after a step this short, Newton's method needs only one


@kernel
def lay_out(problem: Problem, data: Array) -> None:
    """Fill the zeros ``data[·, y, x]`` with the wins over each z, then log π_ref, π_cal and weight·ρ."""
    wins, pi_ref, pi_cal, rho, _, weight = problem
    X, Y, _ = wins.shape
    for x in range(X):
        data[Y + 2, 0, x] = weight * rho[x]
        for y in range(Y):
            repeated = y > 0 and pi_ref[x, y] == pi_ref[x, y - 1]
            data[Y, y, x] = data[Y, y - 1, x] if repeated else math.log(pi_ref[x, y])
            data[Y + 1, y, x] = pi_cal[x, y]
            for z in range(Y):
                data[z, y, x] = wins[x, y, z]


@kernel(vectorise=True, allocates=False)
def _slopes(r: Array, data: Array, beta: float, work: Array, slope: Array, links: Array) -> None:
    """The gradient ``slope[y, x]`` at ``r[y, x]``, and the Hessian, the Laplacian of ``links[y, z, x]``.

    The diagonal of ``links`` is left holding the size of the terms that make up each row.
    """
    (Y, X), logits, pi, odds, spread = r.shape, work[0], work[1], work[2], splat(0.0)
    for x in range(0, X, LANES):
        top = tops(r, x)
        for y in range(Y):
            lead = load(r, (y, x)) - top
            store(odds, (y, x), exp(lead))
            store(logits, (y, x), lead / beta + load(data, (Y, y, x)))
            spread = greater(spread, 0.0 - lead)
    softmax(logits, pi, slope[0])
    underflow = largest(spread) > _WIDE_SPREAD
    for x in range(0, X, LANES):
        bias = load(data, (Y + 2, 0, x))
        for y in range(Y):
            total = size = splat(0.0)
            drawn, wanted = bias * load(pi, (y, x)), bias * load(data, (Y + 1, y, x))
            stiffness = drawn / beta
            for z in range(y):
                p, q = load(odds, (y, x)), load(odds, (z, x))
                if underflow:
                    lead = load(r, (y, x)) - load(r, (z, x))
                    p, q = exp(lesser(lead, 0.0)), exp(lesser(0.0 - lead, 0.0))
                scale = 1.0 / (p + q)
                p, q, won, lost = p * scale, q * scale, load(data, (z, y, x)), load(data, (y, z, x))
                pull = lost * p - won * q + (drawn * load(data, (Y + 1, z, x)) - load(pi, (z, x)) * wanted)
                fit, bend = (won + lost) * p * q, stiffness * load(pi, (z, x))
                both = fit + greater(bend, 0.0 - bend)
                total, size = total + pull, size + both
                store(links, (y, z, x), fit + bend)
                store(slope, (z, x), load(slope, (z, x)) - pull)
                store(links, (z, z, x), load(links, (z, z, x)) + both)
            store(slope, (y, x), total)
            store(links, (y, y, x), size)


@kernel
def warm_start(problem: Problem, bound: float, theta: Array) -> None:
    """Bring tabular rewards ``theta[x, y]`` near a minimiser of a convex objective, eight prompts at a time.

    Each sweep is a damped Newton step on the Hessian's diagonal, scaled to be the full step where all
    pairs of answers weigh the same. This promises nothing, and only saves `minimise` some of its steps.
    """
    wins, pi_ref, pi_cal, rho, beta, weight = problem
    X, Y = theta.shape
    for lo in range(0, X, LANES):
        hi, tables = min(lo + LANES, X), zero_tables(2 * Y + 8, Y, LANES)
        r, slope, work, links, data = tables[0], tables[1], tables[2:5], tables[5 : 5 + Y], tables[5 + Y :]
        lay_out((wins[lo:hi], pi_ref[lo:hi], pi_cal[lo:hi], rho[lo:hi], beta, weight), data)
        before, length = math.inf, 2 * _STRIDE
        while _CLOSE < length < _BRISK * before:
            _slopes(r, data, beta, work, slope, links)
            longest = splat(0.0)
            for y in range(Y):
                old, pull = load(r, (y, 0)), (Y - 1) * load(slope, (y, 0))
                stiffness = Y * load(links, (y, y, 0)) + greater(pull, 0.0 - pull) / _STRIDE
                new = lesser(greater(old - pull / greater(stiffness, 1e-300), -bound), bound)
                store(r, (y, 0), new)
                longest = greater(longest, greater(new - old, old - new))
            before, length = length, largest(longest)
        for x in range(lo, hi):
            for y in range(Y):
                theta[x, y] = r[y, x - lo]


@kernel(vectorise=True, allocates=False)
def _project(columns: Array, u: Array, v: Array, on_u: Array, on_v: Array) -> None:
    """on_u[i] ← ⟨columns[i], u⟩, and the same for v. Three columns at a time share each load of u and v."""
    (Y, X), last = u.shape, len(on_u) - 1
    for i in range(0, last + 1, 3):
        j, k = min(i + 1, last), min(i + 2, last)
        ui = uj = uk = vi = vj = vk = splat(0.0)
        for y in range(Y):
            for x in range(0, X, LANES):
                p, q = load(u, (y, x)), load(v, (y, x))
                one, two, three = load(columns, (i, y, x)), load(columns, (j, y, x)), load(columns, (k, y, x))
                ui, uj, uk = ui + p * one, uj + p * two, uk + p * three
                vi, vj, vk = vi + q * one, vj + q * two, vk + q * three
        on_u[i], on_u[j], on_u[k] = summed(ui), summed(uj), summed(uk)
        on_v[i], on_v[j], on_v[k] = summed(vi), summed(vj), summed(vk)


@kernel(vectorise=True, allocates=False)
def gradient(
    features: Features, data: Array, beta: float, theta: Array, work: Array, r: Array, links: Array, g: Array
) -> None:
    """The rewards ``r[y, x]`` at θ, the gradient ``g`` in θ, and the ``links`` of `_slopes`."""
    _, columns, _, one_hot = features
    (Y, X), slope = r.shape, work[3]
    for y in range(Y):
        for x in range(0, X, LANES):
            total = splat(0.0)
            for i in range(y if one_hot else 0, y + 1 if one_hot else len(theta)):
                total = total + load(columns, (i, y, x)) * theta[i]
            store(r, (y, x), total)
    _slopes(r, data, beta, work, slope, links)
    if one_hot:
        for y in range(Y):
            g[y] = slope[y, 0]
    else:
        _project(columns, slope, slope, g, g)


@kernel(vectorise=True, allocates=False)
def hessian(features: Features, links: Array, work: Array, H: Array, size: Array) -> None:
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
    u, v = work[0], work[1]  # the Laplacian times two features, which share each load of the links
    for i in range(0, d, 2):
        j, size_i, size_j = min(i + 1, d - 1), splat(0.0), splat(0.0)
        for x in range(0, X, LANES):
            for y in range(Y):
                phi_i, phi_j = load(columns, (i, y, x)), load(columns, (j, y, x))
                size_i += load(links, (y, y, x)) * phi_i * phi_i
                size_j += load(links, (y, y, x)) * phi_j * phi_j
                pull_i = pull_j = splat(0.0)
                for z in range(y):
                    link = load(links, (y, z, x))
                    force_i = link * (phi_i - load(columns, (i, z, x)))
                    force_j = link * (phi_j - load(columns, (j, z, x)))
                    pull_i, pull_j = pull_i + force_i, pull_j + force_j
                    store(u, (z, x), load(u, (z, x)) - force_i)
                    store(v, (z, x), load(v, (z, x)) - force_j)
                store(u, (y, x), pull_i)
                store(v, (y, x), pull_j)
        size[i], size[j] = summed(size_i), summed(size_j)
        _project(columns, u, v, H[i, : j + 1], H[j, : j + 1])
