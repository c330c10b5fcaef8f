"""The refuter on subtly false lemmas: ``python benchmarks/refuter.py [SECTION ...]``.

Sections: refute, hard, hypothesis, true, throughput, chance, cores. Runs warm, and but for the last on one
core, in CPU time.
"""

import contextlib
import os
import resource
import statistics
import sys
import time
from unittest import mock

import hard_lemmas
import hypothesis
import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from lemmas import HELD_OUT, LISTED, TUNING

import theorycheck as tc
from theorycheck import spaces
from theorycheck.engine.chance import Tester
from theorycheck.engine.probe import Probe

SEEDS = range(10)
CORES = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
GROUPS = {"listed": LISTED, "tuning": TUNING, "held out": HELD_OUT}


def timed(call, *args, **options):
    start = time.process_time()
    return call(*args, **options), time.process_time() - start


def refutations(lemma):
    tc.check(lemma.at(lemma.false), cases=50, seed=99)
    return zip(*(timed(tc.check, lemma.at(lemma.false), seconds=5, seed=seed) for seed in SEEDS), strict=True)


def refute():
    print("| Lemma | Group | Certified | Median | Slowest | States |\n|---|---|---|---|---|---|")
    for group, lemmas in GROUPS.items():
        for lemma in lemmas:
            results, times = refutations(lemma)
            states = [r.counterexample["mdp"].S for r in results if r.certified] or [0]
            print(
                f"| {lemma.claim.id} | {group} | {len([r for r in results if r.certified])}/{len(SEEDS)} "
                f"| {statistics.median(times):.2f} s | {max(times):.2f} s "
                f"| {statistics.median_low(states)} |",
                flush=True,
            )


def hard(names=None, seconds=5):
    """A run counts if it ends with a certificate within the seconds, the simplifying included."""
    groups = {"listed": hard_lemmas.LISTED, "tuning": hard_lemmas.TUNING, "held out": hard_lemmas.HELD_OUT}
    print(f"| Lemma | Group | Certified within {seconds} s | Median | Slowest |\n|---|---|---|---|---|")
    for group, lemmas in groups.items():
        for name in (name for name in lemmas if names is None or name in names):
            with mock.patch("time.perf_counter", time.process_time):  # so that a busy machine cuts no budget
                results, times = refutations(lemmas[name])
            count = sum(r.certified and t <= seconds for r, t in zip(results, times, strict=True))
            print(
                f"| {name} | {group} | {count}/{len(SEEDS)} "
                f"| {statistics.median(times):.1f} s | {max(times):.1f} s |",
                flush=True,
            )


def cores(cases=100_000):
    """By the wall clock, so it needs an idle machine. Only Linux uses a second core."""
    if len(CORES) < 2:
        return
    claim = hard_lemmas.trpo.at(hard_lemmas.trpo.true).with_options(cases=cases)
    tc.check(claim, cases=2000)
    print("| Cores | Seconds | Informative cases | Tightness |\n|---|---|---|---|")
    for count in (1, 2):
        os.sched_setaffinity(0, CORES[-count:])
        result = tc.check(claim)
        print(
            f"| {count} | {result.seconds:.1f} | {result.informative:,} | {result.tightness!r} |", flush=True
        )


class Stop(BaseException):
    pass


def with_target(lemma, seconds, seed):
    """Seconds until Hypothesis with float arrays and ``target()`` refutes the lemma, or None."""

    def rows(*shape):
        return (
            arrays(float, shape, elements=st.floats(0, 1))
            .map(lambda w: w + 1e-12)
            .map(lambda w: w / w.sum(-1, keepdims=True))
        )

    @st.composite
    def cases(draw):
        S, A, gamma = draw(st.integers(2, 5)), draw(st.integers(2, 3)), draw(st.floats(0.5, 0.95))
        mdp = tc.MDP(draw(rows(S, A, S)), draw(arrays(float, (S, A), elements=st.floats(0, 1))), gamma)
        others = {
            "Q": arrays(float, (S, A), elements=st.floats(0, mdp.h)),
            "P": rows(S, A, S),
            "pi": rows(S, A),
            "other": rows(S, A),
            "rho": rows(S),
            "share": st.floats(0, 1),
        }
        return {name: mdp if name == "mdp" else draw(others[name]) for name in lemma.claim.spaces}

    def test(case):
        relation = lemma.claim(**case, c=lemma.false)
        if relation.lhs > relation.rhs + 1e-7:
            found.append(time.process_time() - start)
        if found or time.process_time() - start > seconds:
            raise Stop
        hypothesis.target(float(relation.lhs / (relation.rhs + 1e-7)))

    found, start = [], time.process_time()
    settings = hypothesis.settings(
        max_examples=2000, database=None, deadline=None, suppress_health_check=list(hypothesis.HealthCheck)
    )
    with contextlib.suppress(Stop):
        for restart in range(10**6):
            hypothesis.seed(1000 * seed + restart)(
                settings(hypothesis.given(cases())(lambda case: test(case)))
            )()
    return found[0] if found else None


def against_hypothesis(seconds=10, seeds=10):
    print(f"| Lemma | Ours | Hypothesis within {seconds} s | Median | Ratio |\n|---|---|---|---|---|")
    for lemma in LISTED:
        ours = statistics.median(list(refutations(lemma))[1])
        runs = [with_target(lemma, seconds, seed) for seed in range(seeds)]
        theirs = statistics.median(run or seconds for run in runs)
        over = "over " if theirs >= seconds else ""
        print(
            f"| {lemma.claim.id} | {ours:.2f} s | {len([run for run in runs if run])}/{seeds} "
            f"| {over}{theirs:.1f} s | {over}{theirs / ours:.0f}x |",
            flush=True,
        )


def true_constants(seeds=3):
    print("| Lemma | Refuted at the true constant | Least tightness from sharpen |\n|---|---|---|")
    for lemma in (lemma for lemmas in GROUPS.values() for lemma in lemmas):
        many = SEEDS if lemma in LISTED else range(seeds)
        results = [tc.sharpen(lemma.at(lemma.true), seconds=5, seed=seed) for seed in many]
        wrong, least = sum(r.verdict != "held" for r in results), min(r.tightness for r in results)
        note = "" if lemma.sharp else " (not known to be sharp)"
        print(f"| {lemma.claim.id} | {wrong}/{len(many)} | {least:.4f}{note} |", flush=True)


def throughput():
    claim = LISTED[0].at(LISTED[0].true).with_options(cases=5000)  # so that no proof ends the search
    tc.check(claim)
    print("| Cases | Evaluations a second | Peak memory |\n|---|---|---|")
    for cases in (100_000, 1_000_000):
        result, seconds = timed(tc.check, claim, cases=cases)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"| {cases:,} | {result.cases / seconds:,.0f} | {peak:.0f} MB |", flush=True)


def chance(runs=100):
    """A coin that fails with a chance up to ``top``, against δ = 0.05; then the test at a lax level."""

    def coin(p):
        return tc.whp(lambda rng, n: tc.le(p, rng.random(n)), delta=0.05, batched=True)

    print("| Largest failure probability | Refuted |\n|---|---|")
    for top in (0.05, 0.055, 0.06, 0.075, 0.1):
        claim = tc.claim(p=spaces.reals(0, top))(coin)
        refuted = sum(tc.check(claim, seed=seed).verdict == "refuted" for seed in range(runs))
        print(f"| {top} | {refuted}/{runs} |", flush=True)
    claim = tc.claim(p=spaces.reals(0, 0.05))(coin)
    point, rng = claim.domain.point({"p": 0.05}), np.random.default_rng(0)
    alarms = sum(Tester(Probe(claim), rng, level=0.2).test(point).rejected for _ in range(10_000))
    print(f"\nAt level 0.2, of which a first test may spend 0.1: {alarms} false alarms in 10,000 tests.")


SECTIONS = {
    "refute": refute,
    "hard": hard,
    "hypothesis": against_hypothesis,
    "true": true_constants,
    "throughput": throughput,
    "chance": chance,
    "cores": cores,
}

if __name__ == "__main__":
    for section in sys.argv[1:] or SECTIONS:
        if CORES:
            os.sched_setaffinity(0, CORES[-1:])
        SECTIONS[section]()
        print()
