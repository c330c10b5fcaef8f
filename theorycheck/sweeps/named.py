"""The named sweeps. Each grid is wide enough that the exact floor's slope on it is close to the exponent."""

from dataclasses import dataclass

from theorycheck import instances
from theorycheck.sweeps.learners import Hard


@dataclass(frozen=True)
class Named:
    """A family, the ``parameter`` to vary, and the exponent that theory gives the samples needed.

    ``ladder`` holds the budgets, as multiples of each grid point's natural one.
    """

    family: Hard
    parameter: str
    values: tuple[float, ...]
    theory: float | None
    learner: str = "plug-in"
    ladder: tuple[float, ...] = (1 / 3, 1, 3)


_HORIZONS = (10, 30, 100, 300, 1000)
_ACCURACIES = (0.002, 0.006, 0.02, 0.06, 0.2)
_STATES = (1, 2, 4, 8, 16)
_TWO_SIDED = (0.6, 1.8, 5.4)  # an estimate can miss on either side, so it needs 1.8 times a test's samples

_POLICY = instances.HiddenAction(0.9, 0.1)
_Q = instances.QEstimation(0.95, 0.1)
_V = instances.ValueEstimation(0.9, 0.1)
_OFFLINE = instances.OfflinePair(0.9, 0.2)
_FOUR_STATES = instances.FourStates(0.9)

NAMED = {
    "generative-horizon": Named(_POLICY, "h", _HORIZONS, 3),
    "generative-accuracy": Named(_POLICY, "epsilon", _ACCURACIES, -2),
    "generative-states": Named(_POLICY, "K", _STATES, None),
    "estimation-horizon": Named(_Q, "h", (20, 60, 200, 600, 2000), 3, ladder=_TWO_SIDED),
    "estimation-accuracy": Named(_Q, "epsilon", _ACCURACIES, -2, ladder=_TWO_SIDED),
    "evaluation-horizon": Named(_V, "h", _HORIZONS, 3, ladder=_TWO_SIDED),
    "evaluation-accuracy": Named(_V, "epsilon", _ACCURACIES, -2, ladder=_TWO_SIDED),
    "q-learning-horizon": Named(_FOUR_STATES, "h", (10, 20, 40, 80, 160), 4, "q-learning", (1, 4)),
    "td-horizon": Named(_FOUR_STATES.process, "h", (10, 20, 40, 80, 160), 3, "q-learning", (1, 4)),
    "offline-horizon": Named(_OFFLINE, "h", _HORIZONS, 3),
    "offline-accuracy": Named(_OFFLINE, "epsilon", _ACCURACIES, -2),
    "offline-concentrability": Named(_OFFLINE, "C", (4, 12, 40, 120, 400), 1),
    "offline-states": Named(instances.OfflinePair(0.95, 0.1, S=2), "copies", (1, 2, 3, 5, 9), 1),
    "tv-horizon": Named(instances.RobustPair(0.9, 0.1, 0.3), "h", (20, 60, 200, 600, 2000), 2),
    "tv-small-radius": Named(instances.RobustPair(0.9, 0.1, 1e-5), "h", _HORIZONS, 3),
    "tv-radius": Named(
        instances.RobustPair(0.9999, 10, 0.01), "sigma", (0.002, 0.005, 0.01, 0.025, 0.06), -1
    ),
    "tv-accuracy": Named(instances.RobustPair(0.975, 0.1, 0.3), "epsilon", _ACCURACIES, -2),
    "tv-states": Named(instances.RobustPair(0.95, 0.1, 0.3, L=3), "K", _STATES, None),
    "chi2-horizon": Named(instances.RobustPair(0.9, 0.25, 0.1, "chi2"), "h", (16, 32, 64, 128, 256), 4),
    "chi2-radius": Named(instances.RobustPair(0.9, 0.1, 1, "chi2"), "sigma", (1, 3, 10, 30, 100), 1),
    "chi2-accuracy": Named(instances.RobustPair(0.9, 0.1, 0.1, "chi2"), "epsilon", _ACCURACIES, -2),
    "tree-horizon": Named(instances.EpisodicTree(9, 2, 2, 0.1), "H", (9, 18, 36), None, "mvp", (1, 4, 16)),
    "chain-horizon": Named(instances.LectureChain(4, 3), "H", (4, 6, 8, 12), None, "ucb-vi", (1, 4, 16)),
}
