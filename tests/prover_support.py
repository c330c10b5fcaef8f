"""Running the prover's parts on one claim, and comparing them with the claim's own code on small cases."""

import contextlib
import itertools
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from theorycheck.engine.relations import Unmet, aligned, relations_of
from theorycheck.prover import attempt, terms
from theorycheck.prover.concrete import Concrete
from theorycheck.prover.facts import Facts
from theorycheck.prover.tensors import Function
from theorycheck.prover.tracing import Subject
from theorycheck.spaces.families import uniform_at

ROUNDING = 1e-9


def lemmas():
    groups = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "lemmas.py"))
    return [*groups["LISTED"], *groups["TUNING"], *groups["HELD_OUT"]]


def subject(claim):
    return Subject(claim.__wrapped__, claim.domain, claim.code.co_filename, relations_of)


def cases(claim, count, largest=3):
    """Random cases, and as many on a coarse grid, which have ties, zeros and point masses.

    The first two have the least sizes. In the others no two axes stay alike.
    """
    rng, domain = np.random.default_rng(0), claim.domain
    for turn in range(count):
        sizes = {
            axis: min(lo + (turn // 2 + place) % largest if turn > 1 else lo, hi)
            for place, (axis, (lo, hi)) in enumerate(domain.ranges.items())
        }
        point = uniform_at(domain.layout(sizes), rng)
        yield point.layout.confined(point.x, grid=2) if turn % 2 else point


def concretes(claim, readings, count, largest=3):
    """Each case that meets the assumptions: the claim's own relations, the path it takes, and its values."""
    for turn, point in enumerate(cases(claim, count, largest)):
        with contextlib.suppress(Unmet):
            relations = relations_of(claim(**point.inputs()))
            values = {**point.layout.sizes, **dict(enumerate(point.arrays()))}
            [reading] = [r for r in readings if all(values[key] == n for key, n in r.given.items())]
            concrete = Concrete(reading.paths[0].symbols, point, ROUNDING, step=turn % 3)
            taken = (path for path in reading.paths if all(map(concrete.meets, path.ledger.forks)))
            yield relations, next(taken), concrete


def compare_trace(claim, count=8):
    """Assert that the traced sides are the claim's own, and each defining equation true. The sizes given."""
    with terms.session(10**8):
        readings, compared = attempt._traced(subject(claim), set()), 0
        functions = [x for x in terms._session.known.values() if isinstance(x, Function)]
        for relations, path, concrete in concretes(claim, readings, count):
            for real, traced in zip(relations, path.relations, strict=True):
                for side, table in zip(aligned(real.lhs, real.rhs), (traced.lhs, traced.rhs), strict=True):
                    found = np.asarray(concrete.argument(table))
                    assert found.shape == side.shape
                    np.testing.assert_allclose(found, side, rtol=1e-7, atol=ROUNDING)
            equations = [fact for f in functions for _, fact in f.equations if len(readings) == 1]
            for fact in (*path.ledger.assumed, *equations):
                assert concrete.is_true(fact), fact.why
            compared += 1
        assert compared
        return set(readings[0].given)


def check_every_fact(claim, count=4, effort=60_000):
    """Assert that each fact which an attempt makes is true, used or not. Returns their reasons."""
    made, start, add = {}, Facts.__init__, Facts.add

    def starting(self, assumed, denial, *args, **options):
        made[self] = [denial, *assumed], {}
        start(self, assumed, denial, *args, **options)

    def adding(self, fact, *args, **options):
        made[self][1][fact.poly, fact.sign, fact.guards, fact.indices, fact.uses] = fact
        add(self, fact, *args, **options)

    with pytest.MonkeyPatch.context() as patch, terms.session(effort):
        patch.setattr(Facts, "__init__", starting)
        patch.setattr(Facts, "add", adding)
        readings = attempt._traced(subject(claim), set())
        with contextlib.suppress(terms.OutOfEffort):
            attempt._proved(readings)
        terms.grant(10**9)
        reasons = set()
        found = concretes(claim, readings, count, largest=2)
        for (_, _, concrete), (premises, facts) in itertools.product(found, made.values()):
            unmet = set().union(*(fact.uses for fact in premises if not concrete.is_true(fact)))
            for fact in (fact for fact in facts.values() if fact.uses.isdisjoint(unmet)):
                free = fact.poly.free.union(*(guard.poly.free for guard in fact.guards))
                generic = [v for v in free if v.role == "generic"]
                assert concrete.is_true(replace(fact, indices=(*fact.indices, *generic))), fact.why
                reasons.add(fact.why)
        return reasons


def second_opinion(question, steps=2_000_000):
    """cvc5's answer to one question in SMT-LIB."""
    import cvc5

    solver = cvc5.Solver(cvc5.TermManager())
    solver.setOption("rlimit-per", str(steps))
    parser = cvc5.InputParser(solver)
    parser.setStringInput(cvc5.InputLanguage.SMT_LIB_2_6, question, "proof")
    answer = ""
    while not (command := parser.nextCommand()).isNull():
        answer += command.invoke(solver, parser.getSymbolManager())
    return answer.strip()
