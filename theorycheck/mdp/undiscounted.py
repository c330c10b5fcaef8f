"""A model with γ = 1 as an audit stores it. It has no description of its own, as claims need a discount."""

import dataclasses
from typing import Any

from theorycheck.mdp.arrays import from_arrays
from theorycheck.mdp.description import Described, Description
from theorycheck.mdp.model import MDP


class Undiscounted(Described):
    """Stands for a model that offers every action, and describes it as `from_arrays` takes it."""

    TAG, AXES, LAWS = "total-reward mdp", MDP.AXES, MDP.LAWS
    exact = False

    def __init__(self, mdp: MDP) -> None:
        self.mdp = mdp

    def description(self) -> Description:
        fields = self._described(P=self.mdp.P, r=self.mdp.r, gamma=self.mdp.gamma)
        return dataclasses.replace(fields, constructor=from_arrays)


def is_undiscounted(value: Any) -> bool:
    return isinstance(value, MDP) and value.gamma == 1
