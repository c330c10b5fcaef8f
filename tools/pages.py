"""The manual's two generated pages. Rewrite them with ``python tools/pages.py``."""

import itertools
from collections import Counter
from pathlib import Path

from theorycheck.claims import catalogue
from theorycheck.engine.claims import Claim
from theorycheck.engine.results import standing
from theorycheck.engine.run import declared
from theorycheck.files import write_atomically

_CATALOGUE = """\
# The catalogue

"Tutorial" is Y. Chi, Y. Chen and Y. Wei, *Statistical and Algorithmic Foundations of Reinforcement
Learning*. "Lecture" is S. Dean, Cornell CS 4/5789, Lecture 22, *Exploration in MDPs*. Throughout, states
and actions are finite, rewards are deterministic and lie in [0, 1], and h = 1/(1−γ).

`theorycheck explain ID` shows a claim's statement, assumptions and broken variants, and `theorycheck verify
ID` checks it. The last column counts the broken variants, and apart from them those that only relabel an
exponent of the claim's own measurements. [The verdicts](verdicts.md) are explained separately. "Expected"
is the least that passes. The {proved} claims marked "proved, every size" are proved from their own code on
each run, and are still searched, so that the kernels are sampled against the definitions that the proof
reads. A plain "proved" has had every case tried. A claim with a proof in sympy is `held`, with a note on
that proof, unless its own code is proved too.
"""

_ERRATA = """\
# Errata

These are the places where the [two sources](catalogue.md) are wrong or incomplete as printed: {errors}
errors, and {slips} harmless slips. Most leave the conclusion standing. Nothing here is a claim about the
papers that the tutorial cites, which were not compared. Each tagged statement is refuted as printed by a
counterexample that replays exactly, and its corrected form is checked like any other claim: `theorycheck
verify errata` runs the former, and `theorycheck explain ID` shows the counterexample. A statement that
fails only on a reading that its authors plainly did not intend is no erratum: the true claim carries a
remark. As in the catalogue, h = 1/(1−γ).
"""

_STANDINGS = {"error": "Errors", "harmless slip": "Harmless slips"}

_WORDING = """\
## Slips of wording and notation

These change no result, so they have no claim of their own.

| Where | Printed | Meant |
|---|---|---|
| Tutorial, after (3) | an initial action s₀ | an initial state |
| Tutorial, Lemma 2.2 | Q with the letter o as its index | Q₀ |
| Tutorial, (29b) and (33b) | any T | T ≥ 2: at T = 1 the logarithm vanishes, so one step would be enough |
| Tutorial, Theorem 3.6 | a norm with no subscript | the sup norm, as in the sentence before the theorem |
| Tutorial, §4.3 | "opportunistic" estimates | optimistic |
| Tutorial, §6 | d(s), though (7) defines only d(s, a) | the sum of d(s, a) over the actions |
| Tutorial, after Theorem 6.4 | an "iteration complexity" of order 1/T | a bound on the error after T steps |
| Tutorial, (85) | the prompt x | xⁱ, the prompt of the i-th comparison |
| Tutorial, before (89) | "Assumption 8.2" | the class (87) |
| Tutorial, after (92) | "deriving (2)" | (90) |
| Lecture, recap of UCB | x A⁻¹ x in the linear bonus | xᵀA⁻¹x |
| Lecture, model estimation | data from episodes 0 to i, but counts from 1 to i − 1 | the episodes before i |
| Lecture, optimistic DP | a greedy policy with no step index | one greedy policy for each step t |
| Lecture, both lemmas | Pᵢ | the true kernel P, which has no episode index |
"""

TIGHT = 0.9
"""The least tightness of a check that counts as confirming a bound."""

CORRECT = {
    "The thresholds on K in (38) and (40)": ["online.lower-crossover", "online.ucbvi-burn-in"],
    "The lecture's worked trajectory": ["online.chain-trajectory"],
    "The lecture's steps from an L1 error to the bonus": ["online.holder-step"],
    "C* ≥ 1, after Definition 5.1": ["offline.concentrability-floor"],
    "Both forms of the policy gradient in §6.1": ["pg.gradient-theorem"],
    "The update (61)": ["pg.soft-npg-step"],
    "The step (61) as mirror descent": ["pg.mirror-descent"],
    "The second bound of Theorem 6.5": ["pg.soft-npg-weighted-rate"],
    "Lemma 7.1, which does not even need V ≥ 0": ["robust.tv-duality"],
    "(84), with log Z inside the factor β": ["rlhf.reward-inversion"],
    "(89), under the single constraint (87)": ["rlhf.calibrated-value"],
    "The signs in (88) and (90)–(92)": ["rlhf.vpo-objective", "rlhf.vpo-direction"],
}
"""What is listed as found correct. The tests run each claim that has no proof, to see that it is tight."""

_CORRECT = f"""\
## Suspected, and found correct

These looked as if they might hide a slip. Each is proved, or has a tight check on the domain that its result
states: an identity, or bounds whose smaller side reaches {TIGHT} of the larger.

| Statement | Checked by |
|---|---|"""

_UNCONFIRMED = """\
## Suspected, and neither refuted nor confirmed

No counterexample was found, and a wrong algorithm fails each check. But no case came near enough to the
bound for a slip in its constant to be sure to show.

| Statement | Checked by | What else is known |
|---|---|---|
| Theorem 6.1 | `pg.projected-rate` | Its two steps held: `pg.projected-ascent`, `pg.projected-gap` |
| Theorem 6.4, with h in the update's exponent | `pg.npg-rate` | Its one step is proved: `pg.npg-one-step` |
| The first bound of Theorem 6.5 | `pg.soft-npg-sup-rate` | Its operator contracts: `pg.soft-contraction` |
"""


def pages() -> dict[str, str]:
    """The text of each page, by file name."""
    claims = catalogue()
    return {"catalogue.md": _catalogue_page(claims), "errata.md": _errata_page(claims)}


def _catalogue_page(claims: list[Claim]) -> str:
    lines = [_CATALOGUE.format(proved=sum(claim.provable for claim in claims))]
    for topic, group in itertools.groupby(claims, lambda claim: claim.id.partition(".")[0]):
        lines += [f"## {topic}\n\n| Id | Claim | Source | Expected | Variants |\n|---|---|---|---|---|"]
        for claim in group:
            expected = "proved, every size" if claim.provable else declared(claim)["expected"]
            cells = [f"`{claim.id}`", claim.title, claim.source, expected, _variants(claim)]
            lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
        lines.append("")
    return "\n".join(lines)


def _variants(claim: Claim) -> str:
    relabelled = sum(variant.changes.keys() == {"theory"} for variant in claim.variants)
    others = len(claim.variants) - relabelled
    return f"{others} + {relabelled} relabelled" if relabelled else str(others)


def _errata_page(claims: list[Claim]) -> str:
    errata = sorted({claim.erratum for claim in claims if claim.erratum}, key=lambda erratum: erratum.tag)
    counts = Counter(standing(erratum.kind) for erratum in errata)
    lines = [_ERRATA.format(errors=counts["error"], slips=counts["harmless slip"])]
    for name, heading in _STANDINGS.items():
        lines.append(f"## {heading}\n")
        for erratum in (erratum for erratum in errata if standing(erratum.kind) == name):
            lines.append(f"**{erratum.tag}, {erratum.kind}.** {erratum.note}\n")
            for label, expected in [("As printed", "refuted"), ("Corrected", None)]:
                ids = [f"`{c.id}`" for c in claims if c.erratum == erratum and c.expected == expected]
                lines.append(f"- {label}: {', '.join(ids)}")
            lines.append("")
    lines += [_WORDING, _CORRECT]
    proved = {claim.id for claim in claims if claim.provable or claim.exhaustive}
    for statement, ids in CORRECT.items():
        checks = [f"`{id}` ({'proved' if id in proved else 'tight'})" for id in ids]
        lines.append(f"| {statement} | {', '.join(checks)} |")
    return "\n".join([*lines, "", _UNCONFIRMED])


if __name__ == "__main__":
    for name, text in pages().items():
        write_atomically(Path(__file__).parents[1] / "docs" / name, text)
