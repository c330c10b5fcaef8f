"""What the claims that run learners share: seeds, and the quantiles of their errors."""

import numpy as np

from theorycheck.engine.claims import Run
from theorycheck.engine.rates import LEVEL, Estimate
from theorycheck.validation import Array


def seed_for(run: Run, label: str) -> int:
    """A seed of its own for each part of an experiment, so that the parts are independent."""
    return int(np.random.default_rng([run.seed, *label.encode()]).integers(2**63))


def next_seed(rng: np.random.Generator) -> int:
    """A fresh seed, for a learner called inside a trial."""
    return int(rng.integers(2**62))


def quantile_interval(samples: Array, share: float, name: str) -> Estimate:
    """A quantile, between two order statistics. That is valid for any law, and one outlier cannot widen it.

    The median needs 31 samples, and the 80% quantile 96.
    """
    from scipy.stats import binom

    n, ranked = len(samples), np.sort(samples)
    low, high = int(binom.ppf(LEVEL / 2, n, share)) - 1, int(binom.isf(LEVEL / 2, n, share))
    return Estimate(name, ranked[int(n * share)], ranked[low], ranked[high])
