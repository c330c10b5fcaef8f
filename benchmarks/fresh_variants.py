"""How many of the catalogue's broken variants a search finds unaided, at each claim's own budget.

Run ``python benchmarks/fresh_variants.py [PATTERN…] [--seeds N]``. Every pin and example is removed.
Experiments have no search, and are left out. The status is 1 if fewer than 97% of the searches succeed.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator

import theorycheck as tc

TARGET = 0.97


def unaided(claim: tc.Claim, seed: int) -> Iterator[tuple[str, tc.Result]]:
    """The name and the result of each broken variant, with no stored case to start from."""
    for variant in claim.variants:
        yield variant.name, tc.check(claim.broken(variant).with_options(pins={}, examples=()), seed=seed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="ids, topics or globs; by default every claim")
    parser.add_argument("--seeds", type=int, default=1, help="how many searches each variant gets")
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    claims = [claim for claim in tc.catalogue(*options.patterns) if not claim.experimental]
    verdicts = Counter[str]()
    for claim in claims:
        for seed in range(options.first_seed, options.first_seed + options.seeds):
            for name, result in unaided(claim, seed):
                verdicts[result.verdict] += 1
                if result.verdict not in ("refuted", "suspect"):
                    print(f"escaped: {claim.id} [{name}] at seed {seed}: {result.verdict}", flush=True)
    found, searches = verdicts["refuted"] + verdicts["suspect"], verdicts.total()
    if not searches:
        parser.error("none of these claims has a variant to search for")
    print(
        f"{found} of {searches} searches found a failure ({found / searches:.1%}; the target is "
        f"{TARGET:.0%}): {verdicts['refuted']} refuted, and {verdicts['suspect']} suspect"
    )
    return int(found < TARGET * searches)


if __name__ == "__main__":
    sys.exit(main())
