"""Upper confidence bounds for a multi-armed bandit and for a linear contextual one."""

import math

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.random import below, uniform
from theorycheck.kernels.sampling import draw
from theorycheck.validation import Array


@kernel
def highest(index: Array, stream: Array) -> int:
    """A maximiser, chosen uniformly among ties."""
    best, tied = 0, 1
    for a in range(1, len(index)):
        if index[a] > index[best]:
            best, tied = a, 1
        elif index[a] == index[best]:
            tied += 1
            if below(stream, tied) == 0:
                best = a
    return best


@kernel
def pull_ucb(
    means: Array,
    C: float,
    stream: Array,
    pulls: Array,
    totals: Array,
    index: Array,
    arms: Array,
    rewards: Array,
) -> None:
    """Pull argmax μ̂ + √(C/N) once for each entry of ``arms``, with Bernoulli rewards."""
    for t in range(len(arms)):
        a = arms[t] = highest(index, stream)
        rewards[t] = uniform(stream) < means[a]
        pulls[a] += 1
        totals[a] += rewards[t]
        index[a] = totals[a] / pulls[a] + math.sqrt(C / pulls[a])


@kernel
def pull_linear_ucb(
    means: Array,
    contexts: Array,
    law: Array,
    alpha: float,
    noise: float,
    stream: Array,
    inverse: Array,
    theta: Array,
    gain: Array,
    index: Array,
    seen: Array,
    arms: Array,
    rewards: Array,
) -> None:
    """Pull argmax θ̂ᵀx + α√(xᵀA⁻¹x) once for each entry of ``arms``, with Gaussian noise on the rewards.

    ``inverse[a]`` = A⁻¹ and the ridge estimate ``theta[a]`` follow by rank-one updates.
    """
    A, d = theta.shape
    for t in range(len(arms)):
        c = seen[t] = draw(law, 0, stream)
        for a in range(A):
            mean = width = 0.0
            for i in range(d):
                total = 0.0
                for j in range(d):
                    total += inverse[a, i, j] * contexts[c, j]
                gain[a, i] = total
                mean += theta[a, i] * contexts[c, i]
                width += total * contexts[c, i]
            index[a] = mean + alpha * math.sqrt(max(width, 0.0))
        a = arms[t] = highest(index, stream)
        radius = math.sqrt(-2 * math.log(1 - uniform(stream)))
        surprise = rewards[t] = means[c, a] + noise * radius * math.cos(2 * math.pi * uniform(stream))
        scale = 1.0
        for i in range(d):
            surprise -= theta[a, i] * contexts[c, i]
            scale += gain[a, i] * contexts[c, i]
        for i in range(d):
            theta[a, i] += gain[a, i] * surprise / scale
            for j in range(d):
                inverse[a, i, j] -= gain[a, i] * gain[a, j] / scale
