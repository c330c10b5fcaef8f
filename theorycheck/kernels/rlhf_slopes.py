"""The gradient and Hessian of the objective in ``rlhf``, with eight prompts to a vector."""

import math

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.rlhf import Problem
from theorycheck.kernels.simd import LANES, exp, greater, largest, lesser, load, splat, store, summed
from theorycheck.kernels.simplex import softmax, tops
from theorycheck.validation import Array

Features = tuple[Array, Array, Array, bool]
"""φ as ``[x·y, i]`` and, padded, ``[i, y, x]``; each coordinate's largest |φ|; whether φ is one-hot."""

_WIDE_SPREAD = 400  # rewards further apart have odds near underflow, so each pair gets its own exponentials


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


@kernel(vectorise=True)
def _project(columns: Array, table: Array, products: Array) -> None:
    """products[i] ← ⟨columns[i], table⟩, four at a time so that they share each load of ``table[y, x]``."""
    (Y, X), last = table.shape, len(products) - 1
    for i in range(0, last + 1, 4):
        j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        one = two = three = four = splat(0.0)
        for y in range(Y):
            for x in range(0, X, LANES):
                entry = load(table, (y, x))
                one, two = one + load(columns, (i, y, x)) * entry, two + load(columns, (j, y, x)) * entry
                three, four = (
                    three + load(columns, (k, y, x)) * entry,
                    four + load(columns, (m, y, x)) * entry,
                )
        products[i], products[j], products[k], products[m] = (
            summed(one),
            summed(two),
            summed(three),
            summed(four),
        )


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
        _project(columns, slope, g)


@kernel(vectorise=True, allocates=False)
def hessian(features: Features, links: Array, pulled: Array, H: Array, size: Array) -> None:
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
        total = splat(0.0)
        for x in range(0, X, LANES):
            for y in range(Y):
                phi, pull = load(columns, (i, y, x)), splat(0.0)
                total = total + load(links, (y, y, x)) * phi * phi
                for z in range(y):
                    force = load(links, (y, z, x)) * (phi - load(columns, (i, z, x)))
                    pull = pull + force
                    store(pulled, (z, x), load(pulled, (z, x)) - force)
                store(pulled, (y, x), pull)
        size[i] = summed(total)
        _project(columns, pulled, H[i, : i + 1])
