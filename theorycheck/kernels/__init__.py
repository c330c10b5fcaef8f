"""Numba loops on plain arrays, behind one jit decorator."""
