"""Store the catalogue's counterexamples, so that no run depends on a lucky search.

Run ``python tools/pin.py PATTERN…`` after adding a broken variant or an erratum. A pin that
still breaks its claim is kept; delete its file to search afresh.
The status is 1 if a false form did not fail.
"""

import json
import sys

from theorycheck.claims import PINS, catalogue
from theorycheck.engine.run import check
from theorycheck.files import write_atomically


def main(patterns: list[str]) -> int:
    missing = 0
    for claim in (claim for claim in catalogue(*patterns) if not claim.experimental):
        false = {"": claim} if claim.expected else {}
        false |= {variant.name: claim.broken(variant) for variant in claim.variants}
        pins = {name: pin for name, pin in claim.pins.items() if name in false}
        for name, broken in false.items():
            enough = ("refuted", "suspect") if name else ("refuted",)  # an erratum needs a certificate
            result = check(broken.with_options(variants=()), seconds=10)
            print(f"{claim.id} [{name}]: {result.verdict} in {result.cases:,} cases. {result.reason}")
            if result.case and result.verdict in enough:
                pins[name] = result.case.inputs
            else:
                missing += 1
        lines = [f"{json.dumps(name, ensure_ascii=False)}: {json.dumps(pin)}" for name, pin in pins.items()]
        write_atomically(PINS / f"{claim.id}.json", "{\n" + ",\n".join(lines) + "\n}\n")
    return int(missing > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
