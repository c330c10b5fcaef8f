"""Draws from finite distributions by Walker's alias method: one random word and one load for each.

A table has a power of two of columns. A word's low bits choose the column, whose entry holds a threshold
in its high bits and an alias in its low bits. Tables are built in integers, in units of 2⁻⁶³, so an outcome
of probability zero is never drawn and every other is right to 10⁻¹⁹. Only a row's likeliest outcome moves
by more: it absorbs the amount by which the row's floats miss 1.
"""

import numpy as np

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.random import Word, advance
from theorycheck.kernels.simd import above
from theorycheck.validation import Array


def alias_tables(P: Array) -> Array:
    """Tables ``[row, column]`` for validated distributions along the last axis of ``P``.

    The other axes are flattened: ``P[s, a]`` is row ``s * A + a``, and a single distribution is row 0.
    """
    rows = np.ascontiguousarray(P, dtype=np.float64).reshape(-1, P.shape[-1])
    rows.flags.writeable = False
    bits = (rows.shape[1] - 1).bit_length()
    tables = np.empty((len(rows), 1 << bits), dtype=np.uint64)
    _fill(rows, bits, tables, np.empty(1 << bits, dtype=np.uint64), np.empty(1 << bits, dtype=np.int64))
    return tables


@kernel
def weigh(p: Array, mass: Array) -> None:
    """Write the distribution ``p`` into ``mass`` as integers that sum to 2⁶³, padded with zeros."""
    left, likeliest = Word(1) << Word(63), 0
    for j in range(len(mass)):
        mass[j] = Word(p[j] * 2.0**63) if j < len(p) else Word(0)
        left -= mass[j]
        likeliest = j if mass[j] > mass[likeliest] else likeliest
    mass[likeliest] += left


@kernel
def _fill(rows: Array, bits: int, tables: Array, mass: Array, stack: Array) -> None:
    width, full = tables.shape[1], Word(1) << Word(63 - bits)
    for row in range(len(rows)):
        weigh(rows[row], mass)
        # Columns short of mass stack up from the front, and the others from the back.
        short, rich = 0, width
        for j in range(width):
            tables[row, j] = stack[short] = stack[rich - 1] = j
            if mass[j] < full:
                short += 1
            else:
                rich -= 1
        while short:
            taker, giver = stack[short - 1], stack[rich]
            tables[row, taker] = (mass[taker] << Word(bits + 1)) | Word(giver)
            mass[giver] -= full - mass[taker]
            stack[short - 1] = giver
            if mass[giver] < full:  # the giver is now short, and has the taker's place
                rich += 1
            else:
                short -= 1


@kernel(inline=True)
def resolve(entry: Word, word: Word, mask: Word) -> Word:
    """The outcome, given the entry of column ``word & mask``; ``mask`` is the table's width less one."""
    return above(entry, word | mask, word, entry) & mask


@kernel(inline=True)
def pick(tables: Array, row: int, word: Word) -> int:
    """The outcome of a row that a random word selects. Use it when the stream is held in registers."""
    mask = Word(tables.shape[1] - 1)
    return int(np.int64(resolve(tables[Word(row), word & mask], word, mask)))


@kernel(inline=True)
def draw(tables: Array, row: int, state: Array) -> int:
    """One outcome of a row, from the stream ``state[4]``."""
    word, state[0], state[1], state[2], state[3] = advance(state[0], state[1], state[2], state[3])
    return pick(tables, row, word)
