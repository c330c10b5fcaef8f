"""Offline RL: Section 5 of Chi, Chen and Wei. Its lower bound is in `theorycheck.claims.lower_bounds`."""
