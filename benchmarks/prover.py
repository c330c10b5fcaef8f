"""The prover on the lemmas of ``lemmas.py`` at their true constants, beside z3 alone at two small sizes.

Then what a failed attempt adds to a check, on the catalogue. All times are CPU seconds on one core.
Exits with 1 if a target is missed.
"""

import argparse
import os
import statistics
import sys
import time
from collections.abc import Iterator
from unittest import mock

os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1"))

import z3
from lemmas import HELD_OUT, LISTED, TUNING

import theorycheck as tc
from theorycheck.engine import proving
from theorycheck.engine.relations import relations_of
from theorycheck.prover import rules, smt
from theorycheck.prover.ledger import Fact
from theorycheck.prover.scalars import Applied, named
from theorycheck.prover.tensors import Entry
from theorycheck.prover.terms import Atom, Untraceable, inner_atoms, session
from theorycheck.prover.tracing import Subject, goals, paths

SIZES = ({"S": 2, "A": 2}, {"S": 3, "A": 2})
LEAST_PROVED, MEDIAN_SECONDS, MOST_SECONDS, MOST_SHARE = 20, 0.5, 10.0, 0.2


def definitions(atom: Atom) -> Iterator[Fact]:
    """What an atom is, exactly. At given sizes there is no sum or maximum over an axis left."""
    if named(atom, "exp", "log", "pow"):
        raise Untraceable("real arithmetic has no exp or log")
    yield from rules.by_nature(atom)
    if type(atom) is Entry:
        yield from rules.by_definition(atom)
    elif type(atom) is Applied:
        yield from rules.of_function(atom)


def direct_encoding(claim: tc.Claim, sizes: dict[str, int]) -> str:
    """That the claim fails on some model of these sizes, with one real variable for each number."""
    subject = Subject(claim.__wrapped__, claim.domain, claim.code.co_filename, relations_of)
    with session(10**8):
        [path] = [path for path in paths(subject, sizes) if path.relations]
        excesses = [goal.small - goal.large for relation in path.relations for goal in goals(relation)]
        facts = list(path.ledger.assumed)
        atoms = dict.fromkeys(inner_atoms([*excesses, *(fact.poly for fact in facts)]))
        queue = list(atoms)
        for atom in queue:
            for fact in definitions(atom):
                facts.append(fact)
                polys = [fact.poly, *(guard.poly for guard in fact.guards)]
                queue += (new := [inner for inner in inner_atoms(polys) if inner not in atoms])
                atoms |= dict.fromkeys(new)
        script = smt.Script()
        formulas = [
            *map(script.fact, facts),
            f"(or {' '.join(f'(> {script.poly(x)} 0.0)' for x in excesses)})",
        ]
        for action in (atom for atom in atoms if type(atom) is Entry and atom.whole):
            formulas.append(f"(or {' '.join(f'(= {script.atom(action)} {a}.0)' for a in range(sizes['A']))})")
        return "\n".join([*script.preamble(), *(f"(assert {formula})" for formula in formulas)])


def z3_alone(claim: tc.Claim, sizes: dict[str, int], limit: float) -> tuple[bool, str]:
    """Whether z3 proves a claim at some sizes, and its time or the reason why not."""
    try:
        text = direct_encoding(claim, sizes)
    except Untraceable:
        return False, "no encoding"
    solver = z3.SolverFor("QF_NRA", z3.Context())
    solver.set(timeout=int(1000 * limit))
    solver.from_string(text)
    start, answer = time.process_time(), solver.check()
    if answer == z3.unsat:
        return True, f"{time.process_time() - start:.2f}"
    return False, "a solution" if answer == z3.sat else f"> {limit:g}"


def prove_lemmas(limit: float) -> bool:
    claims = [lemma.at(lemma.true) for lemma in (*LISTED, *TUNING, *HELD_OUT)]
    tc.prove(claims[0])  # loads the prover and the kernels
    print(f"{'lemma':<32}{'every size':>12}{'seconds':>9}{'z3, 2 × 2':>13}{'z3, 3 × 2':>13}")
    times, proved, by_z3 = [], 0, [0] * len(SIZES)
    for claim in claims:
        start, result = time.process_time(), tc.prove(claim)
        times.append(time.process_time() - start)
        proved += result.every_size
        peers = [z3_alone(claim, sizes, limit) for sizes in SIZES] if limit else []
        for place, (is_proved, _) in enumerate(peers):
            by_z3[place] += is_proved
        verdict, others = "proved" if result.every_size else "no", "".join(f"{text:>13}" for _, text in peers)
        print(f"{claim.id:<32}{verdict:>12}{times[-1]:>9.2f}{others}", flush=True)
    median, largest = statistics.median(times), max(times)
    print(f"Proved {proved} of {len(claims)}. Median {median:.2f} s and largest {largest:.2f} s, over all.")
    if limit:
        print(f"z3 alone, within {limit:g} s: {by_z3[0]} at 2 × 2, and {by_z3[1]} at 3 × 2.")
    return proved >= LEAST_PROVED and median < MEDIAN_SECONDS and largest <= MOST_SECONDS


def failed_attempts(patterns: list[str]) -> bool:
    """Time the prover inside the check of each claim that it does not prove."""
    attempts, attempt = list[float](), proving.proof_of

    def timed(*args: object) -> object:
        start = time.process_time()
        try:
            return attempt(*args)
        finally:
            attempts.append(time.process_time() - start)

    rows = []
    with mock.patch.object(proving, "proof_of", timed):
        for claim in tc.catalogue(*patterns):
            if claim.provable or claim.expected or claim.experimental:
                continue
            alone = claim.with_options(variants=())
            tc.check(alone, cases=20)  # loads its kernels
            attempts.clear()
            start, result = time.process_time(), tc.check(alone)
            if result.verdict == "held" and attempts:
                rows.append((sum(attempts), time.process_time() - start - sum(attempts), claim.id))
    if not rows:
        print("No check made a failed attempt.")
        return True
    shares = {name: added / rest for added, rest, name in rows}
    worst, overall = max(shares, key=shares.__getitem__), sum(r[0] for r in rows) / sum(r[1] for r in rows)
    print(
        f"In {len(rows)} checks a failed attempt adds {overall:.0%} in all: "
        f"{statistics.median(shares.values()):.0%} in the median, and at most {shares[worst]:.0%} ({worst})."
    )
    return shares[worst] <= MOST_SHARE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--z3-seconds", type=float, default=10, help="for each lemma and size; 0 skips z3")
    parser.add_argument(
        "--claims", nargs="*", default=[], help="the catalogue's claims to time; by default all"
    )
    options = parser.parse_args()
    met = [prove_lemmas(options.z3_seconds), failed_attempts(options.claims)]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
