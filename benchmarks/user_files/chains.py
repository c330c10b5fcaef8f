"""One argument as a chain of 3 steps and of 30. Each must be proved."""

import functools

import theorycheck as tc
from theorycheck import spaces


def lines(mdp, bonus, steps):
    """Each further bonus raises the optimal values"""
    values = [tc.solve(mdp.replace(r=mdp.r + k * bonus)).V for k in range(steps + 1)]
    return [tc.Line("<=" if k else "", f"V^*_{{r + {k}b}}(s)", V) for k, V in enumerate(values)]


inputs = {"mdp": spaces.mdps(), "bonus": spaces.arrays("S", "A", values=(0, 1))}
short = tc.Chain(functools.partial(lines, steps=3), inputs, name="short", provable=True)
long = tc.Chain(functools.partial(lines, steps=30), inputs, name="long", provable=True)
