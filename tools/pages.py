"""The manual's two generated pages. Rewrite them with ``python tools/pages.py``."""

import itertools
from pathlib import Path

from theorycheck.claims import catalogue
from theorycheck.engine.run import declared
from theorycheck.files import write_atomically

_CATALOGUE = """\
# The catalogue

"Tutorial" is Y. Chi, Y. Chen and Y. Wei, *Statistical and Algorithmic Foundations of Reinforcement
Learning*. "Lecture" is S. Dean, Cornell CS 4/5789, Lecture 22, *Exploration in MDPs*. Throughout, states
and actions are finite, rewards are deterministic and lie in [0, 1], and h = 1/(1−γ).

`theorycheck explain ID` shows a claim's statement, assumptions and broken variants, and `theorycheck verify
ID` checks it. The last column counts the broken variants; [the verdicts](verdicts.md) are explained
separately. "Expected" is the least that passes. The {proved} claims marked "proved, every size" are proved
from their own code on each run, and are still searched, so that the kernels are sampled against the
definitions that the proof reads. A plain "proved" has had every case tried. A claim with a proof in sympy is
`held`, with a note on that proof, unless its own code is proved too.
"""

_ERRATA = """\
# Errata

These are the places where the [two sources](catalogue.md) are wrong or incomplete as printed. Most are
slips that leave the conclusion standing. Nothing here is a claim about the papers that the tutorial cites,
which were not compared. Each tagged statement is refuted as printed by a counterexample that replays exactly,
and its corrected form is checked like any other claim: `theorycheck verify errata` runs the former, and
`theorycheck explain ID` shows the counterexample. As in the catalogue, h = 1/(1−γ).
"""

_KINDS = {
    "wrong formula": "Wrong formulas",
    "missing assumption": "Missing assumptions",
    "typo": "Typos",
    "ambiguous": "Statements that are false only on one reading",
}

_REMARKS = """\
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

## Suspected, and found correct

These looked as if they might hide a slip, and passed their checks as printed. That is evidence, and a proof
only where the [catalogue](catalogue.md) says so.

| Statement | Checked by |
|---|---|
| The thresholds on K in (38) and (40) | `online.lower-crossover`, `online.ucbvi-burn-in` |
| The lecture's worked trajectory | `online.chain-trajectory` |
| The lecture's steps from an L1 error to the bonus | `online.holder-step` |
| C* ≥ 1, after Definition 5.1 | `offline.concentrability-floor` |
| Both forms of the policy gradient in §6.1 | `pg.gradient-theorem` |
| Theorem 6.1 | `pg.projected-rate` |
| Theorem 6.4, with 1/(1−γ) in the update's exponent | `pg.npg-rate` |
| The update (61), and its step as mirror descent | `pg.soft-npg-step`, `pg.mirror-descent` |
| The two bounds of Theorem 6.5 | `pg.soft-npg-sup-rate`, `pg.soft-npg-weighted-rate` |
| Lemma 7.1, which does not even need V ≥ 0 | `robust.tv-duality` |
| (84), with log Z inside the factor β | `rlhf.reward-inversion` |
| (89), under the single constraint (87) | `rlhf.calibrated-value` |
| The signs in (88) and (90)–(92) | `rlhf.vpo-objective`, `rlhf.vpo-direction` |
"""


def pages() -> dict[str, str]:
    """The text of each page, by file name."""
    claims, errata = catalogue(), [_ERRATA]
    listing = [_CATALOGUE.format(proved=sum(claim.provable for claim in claims))]
    for topic, group in itertools.groupby(claims, lambda claim: claim.id.partition(".")[0]):
        listing += [f"## {topic}\n\n| Id | Claim | Source | Expected | Variants |\n|---|---|---|---|---|"]
        for claim in group:
            cells = [
                f"`{claim.id}`",
                claim.title,
                claim.source,
                "proved, every size" if claim.provable else declared(claim)["expected"],
                len(claim.variants),
            ]
            listing.append("| " + " | ".join(str(cell).replace("|", r"\|") for cell in cells) + " |")
        listing.append("")
    notes = sorted({claim.erratum for claim in claims if claim.erratum}, key=lambda e: (e.tag, e.note))
    for kind, heading in _KINDS.items():
        errata.append(f"## {heading}\n")
        for tag, parts in itertools.groupby((e for e in notes if e.kind == kind), lambda e: e.tag):
            errata.append(f"**{tag}.** {' '.join(part.note for part in parts)}\n")
            tagged = [claim for claim in claims if claim.erratum and claim.erratum.tag == tag]
            for label, expected in [("As printed", "refuted"), ("Corrected", None)]:
                errata.append(
                    f"- {label}: {', '.join(f'`{c.id}`' for c in tagged if c.expected == expected)}"
                )
            errata.append("")
    errata.append(_REMARKS)
    return {"catalogue.md": "\n".join(listing), "errata.md": "\n".join(errata)}


if __name__ == "__main__":
    for name, text in pages().items():
        write_atomically(Path(__file__).parents[1] / "docs" / name, text)
