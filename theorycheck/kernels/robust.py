"""Robust backups over total-variation and χ² balls.

Each sets Q ← r + γ·inf qV, and fills ``worst[s, a]`` with the minimising q unless ``worst`` is empty.
The values are sorted once for all rows.
"""

import math

import numpy as np

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.simd import LANES, zero_tables
from theorycheck.validation import Array

_CANCELLATION = 32  # a variance this far below the mean square has lost five bits, and is summed again


@kernel
def ascending(V: Array) -> Array:
    """The states in order of value (Shell's sort, which compiles much faster than ``argsort``)."""
    order = np.empty(len(V), np.int64)
    for i in range(len(V)):
        order[i] = i
    gap = len(V)
    while gap > 1:
        gap = max(1, gap * 3 // 8)  # halving would keep odd and even places apart until the end
        for i in range(gap, len(V)):
            moving, j = order[i], i
            while j >= gap and V[order[j - gap]] > V[moving]:
                order[j] = order[j - gap]
                j -= gap
            order[j] = moving
    return order


@kernel
def _three_vectors(S: int) -> tuple[Array, Array, Array]:
    """Scratch, with each vector on a cache line."""
    work = zero_tables(1, 3, (S // LANES + 1) * LANES)[0]
    return work[0, :S], work[1, :S], work[2, :S]


@kernel(vectorise=True, allocates=False)
def _two_means(P: Array, s: int, stride: int, a: int, x: Array, y: Array, means: Array) -> None:
    """``means[i]`` ← the means of x and y under P[s + i·stride, a], for i < 4. The last state fills any gap.

    Four rows share each load of x and y. They lie far apart, since four streams from memory outrun one.
    """
    last = len(P) - 1
    t, u, v = min(s + stride, last), min(s + 2 * stride, last), min(s + 3 * stride, last)
    sx = sy = tx = ty = ux = uy = vx = vy = 0.0
    for j in range(len(x)):
        sx, sy = sx + P[s, a, j] * x[j], sy + P[s, a, j] * y[j]
        tx, ty = tx + P[t, a, j] * x[j], ty + P[t, a, j] * y[j]
        ux, uy = ux + P[u, a, j] * x[j], uy + P[u, a, j] * y[j]
        vx, vy = vx + P[v, a, j] * x[j], vy + P[v, a, j] * y[j]
    means[0, 0], means[1, 0], means[2, 0], means[3, 0] = sx, tx, ux, vx
    means[0, 1], means[1, 1], means[2, 1], means[3, 1] = sy, ty, uy, vy


@kernel(vectorise=True)
def tv_backup(P: Array, r: Array, gamma: float, sigma: float, V: Array, Q: Array, worst: Array) -> None:
    """The dual (70): max over α of P[V]_α − σ(α − min V), for σ ≤ 1.

    One streaming pass prices the α that would be best for a uniform row. The dual is concave, so α then
    climbs from value to value until the mass above it is σ.
    """
    S, order = len(V), ascending(V)
    start = S - 1
    while start > 0 and S - start <= sigma * S:
        start -= 1
    ranked, clipped, higher = _three_vectors(S)
    for k in range(S):
        ranked[k] = V[order[k]]
        clipped[order[k]] = V[order[min(k, start)]]
        higher[order[k]] = 1.0 if k > start else 0.0
    price = sigma * (ranked[start] - ranked[0])
    means, stride = np.empty((4, 2)), (len(P) + 3) // 4
    for first in range(stride):
        for a in range(r.shape[1]):
            _two_means(P, first, stride, a, clipped, higher, means)
            for i in range(4):
                s = first + i * stride
                if s >= len(P):
                    break
                value, above, k = means[i, 0] - price, means[i, 1], start
                if above > sigma:
                    while above > sigma and k < S - 1:
                        value += (above - sigma) * (ranked[k + 1] - ranked[k])
                        k += 1
                        above -= P[s, a, order[k]]
                else:
                    while k > 0 and above + P[s, a, order[k]] < sigma:
                        above += P[s, a, order[k]]
                        value += (sigma - above) * (ranked[k] - ranked[k - 1])
                        k -= 1
                Q[s, a] = r[s, a] + gamma * value
    if len(worst):
        _move_mass(P, sigma, order, worst)


@kernel
def _move_mass(P: Array, sigma: float, order: Array, worst: Array) -> None:
    """Take mass σ from the best states of each row, and give it to the worst state."""
    for s in range(P.shape[0]):
        for a in range(P.shape[1]):
            left, moved = sigma, 0.0
            for k in range(len(order) - 1, 0, -1):
                taken = min(left, P[s, a, order[k]])
                worst[s, a, order[k]] = P[s, a, order[k]] - taken
                left, moved = left - taken, moved + taken
            worst[s, a, order[0]] = P[s, a, order[0]] + moved


@kernel(inline=True)
def support_range(P: Array, s: int, a: int, V: Array, order: Array) -> tuple[float, float]:
    """The least and the greatest value on the support of P[s, a]."""
    first, last = 0, len(V) - 1
    while P[s, a, order[first]] == 0:
        first += 1
    while P[s, a, order[last]] == 0:
        last -= 1
    return V[order[first]], V[order[last]]


@kernel
def rescale(V: Array, low: float, high: float, x: Array) -> float:
    """x ← V clipped to [low, high] and mapped onto [0, 1]. Return the span that undoes this."""
    span = max(high - low, 1e-300)  # never 0, though V may be constant
    for j in range(len(V)):
        x[j] = (min(max(V[j], low), high) - low) / span
    return span


@kernel(vectorise=True, allocates=False)
def _chi2_row(P: Array, s: int, a: int, sigma: float, x: Array, order: Array, worst: Array) -> float:
    """The least mean of x in the χ² ball around P[s, a], on whose support x spans [0, 1].

    On the states kept, of mass m, mean μ and variance v, the value is μ − √(v·e) with e = m(1 + σ) − 1,
    and η = μ + √(v/e). States above η are dropped, which only lowers η, until none is left to drop.
    """
    S = len(x)
    cut, top = 1.0, S - 1
    while True:
        kept, dropped, mean, square = 1.0, 0.0, 0.0, 0.0
        if top == S - 1:
            for j in range(S):
                mean += P[s, a, j] * x[j]
                square += P[s, a, j] * x[j] * x[j]
        else:
            kept = 0.0
            for j in range(S):
                weight = P[s, a, j] if x[j] <= cut else 0.0
                kept += weight
                dropped += P[s, a, j] if x[j] > cut else 0.0
                mean += weight * x[j]
                square += weight * x[j] * x[j]
            mean, square = mean / kept, square / kept
        variance = square - mean * mean
        if _CANCELLATION * variance < square:
            # The mean is corrected too: a last digit too low, it would drop a state that holds all the mass.
            shift, variance = 0.0, 0.0
            for j in range(S):
                weight = P[s, a, j] if x[j] <= cut else 0.0
                shift += weight * (x[j] - mean)
                variance += weight * (x[j] - mean) * (x[j] - mean)
            shift /= kept
            mean, variance = mean + shift, max(variance / kept - shift * shift, 0.0)
        excess = max(sigma * kept - dropped, 0.0)
        slope = math.sqrt(excess) / math.sqrt(variance) if variance > 0 else 0.0  # 1/(η − μ)
        if not slope * (x[order[top]] - mean) > 1:
            break
        while slope * (x[order[top]] - mean) > 1:
            top -= 1
        cut = x[order[top]]
    if len(worst):
        total = 0.0
        for j in range(S):
            weight = P[s, a, j] if x[j] <= cut else 0.0
            worst[s, a, j] = weight * max(1 - slope * (x[j] - mean), 0.0)
            total += worst[s, a, j]
        for j in range(S):
            worst[s, a, j] /= total
    return max(mean - slope * variance, 0.0)


@kernel(vectorise=True)
def chi2_backup(P: Array, r: Array, gamma: float, sigma: float, V: Array, Q: Array, worst: Array) -> None:
    """The ball Σ(q − p)²/p ≤ σ, where the worst case is q ∝ p·(η − V)₊.

    If η is above every value, the least mean is μ − √(σv), and one streaming pass gives μ and v on a scale
    that all rows share, centred so that most lose no digits. The other rows get a scale of their own.
    """
    S, order = len(V), ascending(V)
    x, shared, squares = _three_vectors(S)
    bottom = low = V[order[0]]
    high = V[order[S - 1]]
    whole = span = rescale(V, low, high, x)
    centre = x[order[S // 2]]
    for j in range(S):
        shared[j], squares[j] = x[j] - centre, (x[j] - centre) * (x[j] - centre)
    means, stride = np.zeros((4, 2)), (len(P) + 3) // 4
    for first in range(stride):
        for a in range(r.shape[1]):
            if not len(worst):
                _two_means(P, first, stride, a, shared, squares, means)
            for i in range(4):
                s = first + i * stride
                if s >= len(P):
                    break
                offset, square = means[i, 0], means[i, 1]
                mean, variance = centre + offset, square - offset * offset
                accurate = _CANCELLATION * variance >= square and _CANCELLATION * mean >= centre
                accurate = accurate and (bottom >= 0 or P[s, a, order[0]] > 0)
                if accurate and not len(worst) and sigma * (1 - mean) * (1 - mean) < variance:
                    value = bottom + whole * max(mean - math.sqrt(sigma * variance), 0.0)
                else:
                    least, most = support_range(P, s, a, V, order)
                    if least != low or most != high:
                        low, high, span = least, most, rescale(V, least, most, x)
                    value = low + span * _chi2_row(P, s, a, sigma, x, order, worst)
                Q[s, a] = r[s, a] + gamma * value
