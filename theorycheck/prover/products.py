"""Facts that only real arithmetic can use: of variances, inner products, and pairs of exp or log."""

import itertools

from theorycheck.prover import rules, scalars
from theorycheck.prover.facts import Facts
from theorycheck.prover.scalars import Applied, named
from theorycheck.prover.tensors import (
    Entry,
    maximum,
)
from theorycheck.prover.terms import (
    ONE,
    product,
)

_MOST_PAIRED = 5  # of the exponentials, or the logarithms, in one goal


def add_products(facts: Facts) -> None:
    facts.takes_logarithms = False  # Jensen's inequality makes logarithms of sums, which would have no end
    for family in list(facts.averages.families.values()):
        squares = [f for f in family.averaged if all(power % 2 == 0 for _, power in next(iter(f.terms)))]
        roots = [product((atom, power // 2) for atom, power in next(iter(f.terms))) for f in squares]
        for law, function in itertools.product(family.laws(), list(family.averaged)):
            facts.add_all(rules.jensen(family.index, law, function))
        for weight in [w for w in family.weights.values() if w.kind != "Hölder"]:
            for x in roots:
                least, most = -maximum([family.index], -x), maximum([family.index], x)
                facts.add(rules.between_extremes(family.index, weight.poly, x, least, most))
                facts.attain(least + most)
            for x, y in itertools.combinations([*roots, ONE], 2):
                facts.add(rules.cauchy_schwarz(family.index, weight.poly, x, y))
    for atom in [] if any(type(atom) is Entry for atom in facts.atoms) else list(facts.atoms):
        if type(atom) is Applied and atom.name == "pow":
            facts.add_all(rules.of_power_as_exponential(atom))
    facts.close()
    monomials = (monomial for fact in facts.stated for monomial in fact.poly.terms)
    exponentials = dict.fromkeys(product(pair for pair in m if named(pair[0], "exp")) for m in monomials)
    exponentials |= dict.fromkeys(atom.poly for atom in facts.atoms if named(atom, "exp"))
    pairs = {"exp": [(y, scalars.log(y)) for y in exponentials if y != ONE]}
    pairs["log"] = [(atom.poly, atom.parts[0]) for atom in facts.atoms if named(atom, "log")]
    for atom in [atom for atom in facts.atoms if named(atom, "sqrt")]:
        if any(x == atom.parts[0] for _, x in pairs["log"]):
            facts.add(rules.logarithm_of_root(atom))
    for y, x in pairs["exp"]:
        facts.add_all(rules.of_exponential(y, x))
    for name, points in pairs.items():
        for first, second in itertools.combinations(points[:_MOST_PAIRED], 2):
            facts.add_all(rules.of_pair(name, first, second))
    facts.close()
