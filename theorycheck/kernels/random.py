"""Random numbers for kernels: xoshiro256++, with one stream for each trial.

A trial's stream depends on the seed and the trial's number alone, so results are the same however the
trials are split among threads or machines.
"""

import numpy as np

from theorycheck.kernels.jit import kernel
from theorycheck.validation import Array

Word = np.uint64


def streams(seed: int, count: int, first: int = 0) -> Array:
    """States ``[count, 4]`` for the trials numbered from ``first``."""
    counter = np.random.Philox(seed)
    counter.advance(first)  # one step of Philox is four words
    return counter.random_raw(4 * count).reshape(count, 4)


@kernel(inline=True)
def advance(a: Word, b: Word, c: Word, d: Word) -> tuple[Word, Word, Word, Word, Word]:
    """One step on a state held in registers: the random word, then the new state."""
    total = a + d
    word = ((total << Word(23)) | (total >> Word(41))) + a
    c, d = c ^ a, d ^ b
    return word, a ^ d, b ^ c, c ^ (b << Word(17)), (d << Word(45)) | (d >> Word(19))


@kernel(inline=True)
def unit(word: Word) -> float:
    """A word's top 53 bits as a number in [0, 1)."""
    return float(np.int64(word >> Word(11))) * 2.0**-53


@kernel
def uniform(state: Array) -> float:
    """The next number in [0, 1) of the stream ``state[4]``."""
    word, state[0], state[1], state[2], state[3] = advance(state[0], state[1], state[2], state[3])
    return unit(word)


@kernel
def below(state: Array, n: int) -> int:
    """A uniform integer in 0, …, n−1."""
    return int(uniform(state) * n)
