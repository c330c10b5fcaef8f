"""The reasons and conditions of a written proof, in its own symbols."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from theorycheck.prover.ledger import Fact
from theorycheck.prover.ratios import Parameters
from theorycheck.prover.rules import ATTAINED, BOUNDED, SIGN
from theorycheck.prover.scalars import Condition, named
from theorycheck.prover.tensors import Maximum, is_steps
from theorycheck.prover.terms import Atom, Poly
from theorycheck.prover.writing.chains import Chain, Move, is_by_form, maximum_of, origin
from theorycheck.prover.writing.latex import Scope, is_minimum, letter, shows_as_minimum
from theorycheck.prover.writing.notation import Notation, listed
from theorycheck.prover.writing.regions import Region

LE, GE = r"\le", r"\ge"
_NOUNS = {"s": "a state", "a": "an action", "t": "a step", "u": "a member of the uncertainty set"}


@dataclass
class Phrases:
    """``cited`` has the number of the last line of each chain that has been written."""

    notation: Notation
    cited: dict[Chain, int] = field(default_factory=dict)

    def reason(self, move: Move, parameters: Parameters, scope: Scope) -> str:
        """Why a line follows from the one before."""
        if move.lemmas:
            numbers = sorted(self.cited[lemma] for lemma in move.lemmas)
            return f"by {listed(f'({number})' for number in numbers)}"
        if not move.facts and move.is_equality:
            return "this case"
        if not move.facts:
            return f"${self.notation.printer.row(move.row, parameters, scope)} {GE} 0$"
        facts = list(move.facts)
        if any(weight.kind == "Hölder" for fact in facts for weight in origin(fact)[1]):
            others = (self.why(fact, scope) for fact in facts if fact.uses)
            return "; ".join(dict.fromkeys(["Hölder's inequality", *others]))
        attained = {maximum_of(fact) for fact in facts if fact.why == ATTAINED}
        facts = [fact for fact in facts if fact.why != BOUNDED or maximum_of(fact) not in attained]
        return "; ".join(dict.fromkeys(self.why(fact, scope) for fact in facts))

    def why(self, fact: Fact, scope: Scope) -> str:
        """A fact's reason, in the names of this proof."""
        (source, weights), top, printer = origin(fact), maximum_of(fact), self.notation.printer
        if is_by_form(fact):
            return self.tests([Condition(fact.poly)], scope)
        larger = [atom for atom in source.poly.atoms() if named(atom, "max")]
        if source.why.startswith("the larger") and shows_as_minimum(max(larger, key=lambda a: a.order)):
            return "the smaller of two is at most each"
        if source.why == SIGN:
            return "no term is negative"
        if top is None:
            return source.why.removeprefix("the declared range, ")
        function = top.function
        assert isinstance(function, Maximum)
        if source.why == ATTAINED:
            witnesses = [witness(*top.parts).atoms()[0] for witness in function.witnesses]
            if all(witness in scope for witness in witnesses):
                return f"the choice of ${', '.join(scope[witness] for witness in witnesses)}$"
            name = self.notation.name(function.witnesses[0])
            is_greedy = name.startswith(r"\pi") and not is_minimum(function)
            return f"${name}$ is greedy" if is_greedy else f"the choice of ${name}$"
        extreme = "at least the minimum" if is_minimum(function) else "at most the maximum"
        if weights and weights[0].kind == "mean" and weights[0].index not in top.free:
            return f"a mean is {extreme}"
        if all(map(is_steps, function.axes)) and self.notation.name(function):
            return f"the definition of ${printer.atom(top, scope)}$"
        return f"an entry is {extreme}"

    def witness(self, top: Maximum, arguments: Sequence[Poly], scope: dict[Atom, str]) -> str:
        """What follows "let" for the indices that attain a maximum. Their letters are added to the scope."""
        indices, letters = [witness(*arguments) for witness in top.witnesses], []
        for index in (atom for poly in indices for atom in poly.atoms()):
            stem, taken = letter(index.axis), {*scope.values(), "t"}  # t is kept for an induction
            names = itertools.chain([stem], (f"{stem}_{{{n}}}" for n in itertools.count(1)))
            scope[index] = next(n for n in names if n not in taken and not self.notation.is_taken(n))
            letters.append(scope[index])
        body = top.at(arguments, indices)
        word, body = ("least", -body) if is_minimum(top) else ("largest", body)
        if len(letters) == 1:
            subject = f"${letters[0]}$ be {_NOUNS.get(letters[0][0], 'an index')}"
        else:
            subject = f"$({', '.join(letters)})$ be {'a pair' if len(letters) == 2 else 'a place'}"
        return f"{subject} where ${self.notation.printer.poly(body, scope)}$ is {word}"

    def universal(self, fact: Fact) -> str:
        """An inequality that holds for every value of its indices."""
        indices, scope = self.notation.printer.bind({}, [index.axis for index in fact.indices])
        at = {old: new.poly for old, new in zip(fact.indices, indices, strict=True)}
        large, small = self.notation.printer.sides(fact.poly.replaced(at), scope)
        text = f"${small} {LE} {large}$"
        return f"{text} for all ${', '.join(scope.values())}$" if scope else text

    def vanishes(self, poly: Poly) -> str:
        """That a polynomial is 0, in the same words as for its negative, and with a number on the right."""
        sides = sorted(self.notation.printer.sides(poly, {}), key=lambda side: (side.isdigit(), side))
        return f"${' = '.join(sides)}$"

    def relation(self, small: Poly, large: Poly, scope: Scope) -> str:
        left, right = (self.notation.printer.poly(side, scope) for side in (small, large))
        return f"{left} {LE} {right}"

    def tests(self, tests: Iterable[Condition], scope: Scope) -> str:
        words = []
        for test in tests:
            plus, minus = self.notation.printer.sides(test.poly, scope)
            if plus.isdigit():
                words.append(f"${minus} {'<' if test.strict else LE} {plus}$")
            else:
                words.append(f"${plus} {'>' if test.strict else GE} {minus}$")
        return listed(words)

    def region_tests(self, region: Region, tests: Sequence[Condition]) -> str:
        zeros = region.equations()
        words = [self.vanishes(test.poly) if test.poly in zeros else self.tests([test], {}) for test in tests]
        return listed(dict.fromkeys(words)) if words else "the parameters take other values"
