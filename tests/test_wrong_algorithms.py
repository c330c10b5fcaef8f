"""Every rate and probabilistic claim of the catalogue has a variant that breaks its algorithm.

No program can tell a wrong algorithm from a wrong constant, so each claim's keyword for one is named here.
The suites in `properties/` and `lower_bounds/` see to it that the variant is refuted.
"""

import pytest

import theorycheck as tc

# For each claim, a keyword of its function that changes what the algorithm does.
ALGORITHM = {
    "generative.empirical-kernel": "extra",
    "generative.perturbation-gap": "plan",
    "generative.model-based-rate": "plan",
    "generative.no-burn-in": "plan",
    "generative.exact-recovery": "iterations",
    "generative.q-learning-rate": "step",
    "generative.td-rate": "step",
    "generative.variance-reduced-rate": "c2",
    "generative.minimax-lower": "draws",
    "generative.estimation-lower": "draws",
    "generative.td-lower": "draws",
    "generative.q-learning-lower": "learn",
    "online.good-event": "scale",
    "online.bernstein-event": "width",
    "online.l1-concentration": "tally",
    "online.bonus-lemma": "scale",
    "online.optimism": "scale",
    "online.optimism-margin": "scale",
    "online.ucbvi-margin": "scale",
    "online.mvp-margin": "scale",
    "online.ucb-pulls": "scale",
    "online.ucb-regret": "scale",
    "online.linear-ucb-regret": "scale",
    "online.ucbvi-regret": "scale",
    "online.mvp-regret": "scale",
    "online.mvp-no-burn-in": "constants",
    "online.chain-exploration": "learners",
    "online.minimax-lower": "scale",
    "online.confidence-lower": "told",
    "offline.good-event": "c_b",
    "offline.pessimism": "c_b",
    "offline.pessimism-margin": "scale",
    "offline.vi-lcb-rate": "learn",
    "offline.vi-lcb-no-burn-in": "learn",
    "offline.minimax-lower": "draws",
    "pg.projected-fast-rate": "schedule",
    "pg.softmax-convergence": "objective",
    "pg.softmax-rate": "schedule",
    "pg.softmax-lower": "natural",
    "pg.npg-lower": "pace",
    "pg.npg-decaying-steps": "decay",
    "robust.sample-rate": "radius",
    "robust.tv-lower": "draws",
    "robust.chi2-lower": "draws",
    "rlhf.vpo-online-rate": "bound",
    "rlhf.vpo-offline-rate": "sign",
}

# These sum the exact tail of an average, so they have no algorithm to break.
EXACT_TAILS = {"lemma.hoeffding", "lemma.bernstein", "lemma.empirical-bernstein"}


def is_about_a_rate_or_a_chance(claim):
    states_a_chance = "probability" in claim.statement and r"\delta" in claim.statement
    return claim.experimental or "whp" in claim.code.co_names or states_a_chance


def test_every_rate_and_probabilistic_claim_is_listed():
    found = {
        claim.id for claim in tc.catalogue() if is_about_a_rate_or_a_chance(claim) and not claim.expected
    }
    assert found - ALGORITHM.keys() == EXACT_TAILS


@pytest.mark.parametrize(("id", "keyword"), ALGORITHM.items())
def test_a_variant_changes_the_algorithm_and_leaves_the_theory(id, keyword):
    [claim] = tc.catalogue(id)
    broken = [claim.broken(variant) for variant in claim.variants if keyword in variant.changes]
    assert any(b.keywords[keyword] != claim.keywords[keyword] and b.theory == claim.theory for b in broken)
