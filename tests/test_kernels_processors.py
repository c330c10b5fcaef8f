"""A seed draws the same samples whatever the width of the processor's registers."""

import os
import subprocess
import sys

import numpy as np

from theorycheck.algorithms.generative import sample_counts
from theorycheck.algorithms.q_learning import q_learning
from theorycheck.mdp.model import MDP


def draws():
    rng = np.random.default_rng(0)
    mdp = MDP(rng.dirichlet(np.full(5, 0.3), (5, 2)), rng.random((5, 2)), 0.9)
    found = q_learning(mdp, steps=20, trials=21).Q, sample_counts(mdp, samples=500, trials=21)
    return np.concatenate(found, axis=None)


def test_a_processor_without_extensions_draws_the_same(tmp_path):
    plain = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    subprocess.run([sys.executable, __file__, tmp_path / "draws.npy"], env=plain, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "draws.npy"), draws())


if __name__ == "__main__":
    np.save(sys.argv[1], draws())
