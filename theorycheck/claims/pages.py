"""The manual's two generated pages. Rewrite them with ``python -m theorycheck.claims.pages docs``."""

import itertools
import sys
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
separately.
"""

_ERRATA = """\
# Errata

These are the places where the [two sources](catalogue.md) are wrong or incomplete as printed. Most are
slips that leave the conclusion standing. Nothing here is a claim about the papers that the tutorial cites,
which were not compared. Each printed statement is refuted by a counterexample that replays exactly, and its
corrected form is checked like any other claim: `theorycheck verify errata` runs the former, and
`theorycheck explain ID` shows the counterexample.
"""

_KINDS = {
    "wrong formula": "Wrong formulas",
    "missing assumption": "Missing assumptions",
    "typo": "Typos",
    "ambiguous": "Statements that are false only on one reading",
}


def pages() -> dict[str, str]:
    """The text of each page, by file name."""
    claims, listing, errata = catalogue(), [_CATALOGUE], [_ERRATA]
    for topic, group in itertools.groupby(claims, lambda claim: claim.id.partition(".")[0]):
        listing += [f"## {topic}\n\n| Id | Claim | Source | Expected | Variants |\n|---|---|---|---|---|"]
        for claim in group:
            cells = [
                f"`{claim.id}`",
                claim.title,
                claim.source,
                declared(claim)["expected"],
                len(claim.variants),
            ]
            listing.append("| " + " | ".join(str(cell).replace("|", r"\|") for cell in cells) + " |")
        listing.append("")
    notes = sorted({claim.erratum for claim in claims if claim.erratum}, key=lambda e: (e.tag, e.note))
    for kind, heading in _KINDS.items():
        errata.append(f"## {heading}\n")
        for erratum in (erratum for erratum in notes if erratum.kind == kind):
            errata.append(f"**{erratum.tag}.** {erratum.note}\n")
            for label, expected in [("As printed", "refuted"), ("Corrected", None)]:
                ids = [f"`{c.id}`" for c in claims if c.erratum == erratum and c.expected == expected]
                errata.append(f"- {label}: {', '.join(ids)}")
            errata.append("")
    return {"catalogue.md": "\n".join(listing), "errata.md": "\n".join(errata)}


if __name__ == "__main__":
    for name, text in pages().items():
        write_atomically(Path(sys.argv[1], name), text)
