"""Seeds for the learners that a claim or an experiment runs."""

import numpy as np

from theorycheck.engine.claims import Run


def seed_for(run: Run, label: str) -> int:
    """A seed of its own for each part of an experiment, so that the parts are independent.

    Args:
        run: The experiment's first argument.
        label: The part's name. The same label gives the same seed.
    """
    return int(np.random.default_rng([run.seed, *label.encode()]).integers(2**63))


def next_seed(rng: np.random.Generator) -> int:
    """A fresh seed, for a learner called inside a trial."""
    return int(rng.integers(2**62))
