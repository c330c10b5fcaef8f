"""Running general claims on one model of the user's."""

import dataclasses

from theorycheck.engine.claims import Claim
from theorycheck.kernels.moves import SIMPLEX
from theorycheck.mdp.model import MDP
from theorycheck.spaces.library import fixed
from theorycheck.spaces.space import Space


def standard_form(mdp: MDP) -> tuple[MDP, list[str]]:
    """The model as the claims assume it, and what had to change. Its optimal policies are the same."""
    lo, hi, notes = mdp.r.min(), mdp.r.max(), []
    r = mdp.r
    if lo < 0 or hi > 1:
        r = (r - lo) / (hi - lo or 1)
        notes.append(
            f"the claims assume rewards in [0, 1], so they ran on rewards rescaled from [{lo:g}, {hi:g}]"
        )
    if mdp.allowed is not None:
        notes.append("for the claims, each action that a state does not offer repeats its first action")
    return MDP(mdp.P, r, mdp.gamma), notes


def applies(claim: Claim, mdp: MDP) -> bool:
    """Whether the claim can take this model, which is in standard form, as its input ``mdp``."""
    if claim.models_up_to < mdp.S or claim.expected or "mdp" not in claim.spaces:
        return False
    domain, blocks = claim.domain, claim.spaces["mdp"].blocks
    return bool(
        claim.spaces["mdp"].carries_gamma
        and domain.blocks[0].lo <= mdp.gamma <= domain.blocks[0].hi
        and domain.ranges["S"][0] <= mdp.S
        and domain.ranges["A"][0] <= mdp.A
        and blocks[1].lo <= mdp.r.min() <= mdp.r.max() <= blocks[1].hi
    )


def on_model(claim: Claim, mdp: MDP) -> Claim:
    """The claim with this model fixed. Its other inputs take the model's sizes, and are still searched."""

    def resized(space: Space) -> Space:
        room = 0.5 / max(mdp.S, mdp.A)
        blocks = [
            dataclasses.replace(b, lo=min(b.lo, room)) if b.kind == SIMPLEX else b for b in space.blocks
        ]
        sizes = {axis: None if axis in ("S", "A") else span for axis, span in space.sizes.items()}
        return dataclasses.replace(space, blocks=tuple(blocks), sizes=sizes, gamma=None)

    spaces = {name: resized(space) for name, space in claim.spaces.items()} | {"mdp": fixed(mdp)}
    cases = max(30, round((claim.cases or 1000) * min(1, 500 / mdp.P.size)))
    return claim.changed(**spaces, cases=cases, proof=None, examples=(), variants=(), pins={})
