"""A whole proof in words and numbered lines, as plain data.

A paragraph has a ``depth`` among the cases, a plain ``title``, a ``text`` with LaTeX between dollars, and
``lines``. A line has a ``number``, a ``sign`` and a ``formula``, a ``reason`` like a text, and a ``left``
side unless it goes on from the line before.
"""

import copy
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from theorycheck.prover.attempt import Part, Reading
from theorycheck.prover.certificates import Certificate
from theorycheck.prover.goals import HYPOTHESIS, Argument
from theorycheck.prover.ledger import Fact
from theorycheck.prover.ratios import Parameters
from theorycheck.prover.scope import arguments
from theorycheck.prover.solving import Derivation, Tree, leaves
from theorycheck.prover.tensors import Entry, Witness
from theorycheck.prover.terms import Poly, inner_atoms, product
from theorycheck.prover.writing.chains import Chain, is_by_form
from theorycheck.prover.writing.latex import Scope
from theorycheck.prover.writing.notation import Notation, lasting_witnesses, listed
from theorycheck.prover.writing.phrases import LE, Phrases
from theorycheck.prover.writing.regions import Region, outline, regions, start_of
from theorycheck.prover.writing.rows import Row, negated

Paragraph = dict[str, Any]

_MOST_GOALS = 6  # a claim about given sizes has a goal for each entry, and they are all alike
_LONGEST = 1200  # characters of LaTeX in one formula, which is some eight lines


def paragraphs(readings: Sequence[Reading]) -> list[Paragraph]:
    """The proof, for the last of the readings where there are several."""
    reading = readings[-1]
    parts = [part for part in reading.parts if not part.need]
    notation = notation_for(reading, parts)
    writer = Writer(notation, Phrases(notation))
    writer.write(reading, parts)
    opening = []
    if len(readings) > 1:
        opening.append(
            f"There are {len(readings)} proofs, one for each choice in the scope. This is the last."
        )
    opening += notation.sentences
    found = [_paragraph(0, " ".join(opening))] if opening else []
    return found + writer.paragraphs


def notation_for(reading: Reading, parts: Sequence[Part]) -> Notation:
    goals = [argument.goal for part in parts for found in part.arguments for argument in found]
    return Notation(reading.paths[0].symbols, goals)


def facts_alone(readings: Sequence[Reading]) -> list[Paragraph]:
    """The reasons of a proof that could not be written out."""
    return [_paragraph(0, _reasons(argument for _, argument in arguments(readings)))]


def _reasons(found: Iterable[Argument]) -> str:
    derivations = [argument.derivation for argument in found if argument.derivation]
    facts = (fact for each in derivations for fact in each.used() if fact.poly != each.denial.poly)
    if reasons := dict.fromkeys(fact.why for fact in facts):
        return f"It follows from these facts: {'; '.join(reasons)}."
    return "It follows once the two sides are multiplied out."


def _by_need(titles: Iterable[str]) -> str:
    """Each side condition once, with the lines of the claim that have it."""
    lines: dict[str, list[str]] = {}
    for title in titles:
        what, _, line = title.rpartition(" on line ")
        lines.setdefault(what, []).extend([] if line == "0" else [line])  # 0 is before the claim's own code
    return "; ".join(
        f"{what} on line{'s' if len(found) > 1 else ''} {listed(sorted(found, key=int))}" if found else what
        for what, found in lines.items()
    )


def _is_reverse(one: Sequence[Argument], other: Sequence[Argument]) -> bool:
    return (one[0].goal.small, one[0].goal.large) == (other[0].goal.large, other[0].goal.small)


def _outlines(found: Sequence[Argument]) -> list[Any]:
    """The outline of each tree, or nothing unless every argument has some."""
    trees = [argument.derivation.trees if argument.derivation else () for argument in found]
    return [outline(tree) for some in trees for tree in some] if all(trees) else []


def _is_too_long(paragraph: Paragraph) -> bool:
    formulas = [line[side] for line in paragraph["lines"] for side in ("left", "formula")]
    return any(len(formula) > _LONGEST for formula in [*formulas, *paragraph["text"].split("$")])


def _paragraph(depth: int, text: str = "", title: str = "") -> Paragraph:
    return {"depth": depth, "title": title, "text": text, "lines": []}


@dataclass
class Writer:
    """Sets out the parts of one reading."""

    notation: Notation
    phrases: Phrases
    paragraphs: list[Paragraph] = field(default_factory=list)
    number: int = 0
    lasting: set[Any] = field(default_factory=set)

    def say(self, depth: int, text: str, title: str = "") -> None:
        """Add to the last paragraph, or begin one."""
        last = self.paragraphs[-1] if self.paragraphs else None
        if last is None or title or last["lines"] or last["depth"] != depth:
            self.paragraphs.append(_paragraph(depth, text, title))
        elif text:
            last["text"] = f"{last['text']} {text}".strip()

    def line(self, left: str, sign: str, formula: str, reason: str) -> int:
        self.number += 1
        line = {"number": self.number, "left": left, "sign": sign, "formula": formula, "reason": reason}
        self.paragraphs[-1]["lines"].append(line)
        return self.number

    def write(self, reading: Reading, parts: Sequence[Part]) -> None:
        jobs: dict[int, tuple[Part, Sequence[Argument]]] = {}
        for part in parts:
            for found in part.arguments:
                jobs.setdefault(id(found[0]), (part, found))
        waiting, titled, has_titles = list(jobs.values()), None, len({part.title for part in parts}) > 1
        for _ in range(_MOST_GOALS):
            if not waiting:
                break
            part, found = waiting.pop(0)
            is_new = has_titles and part.title != titled
            self.paragraphs.append(
                _paragraph(0, title=f"{part.title[0].upper()}{part.title[1:]}." if is_new else "")
            )
            titled = part.title
            served = sum(found[0] is first for other in parts for first, *_ in other.arguments)
            if part.path.ledger.forks and served < len(reading.paths):
                self.say(0, f"Suppose that {self.phrases.tests(part.path.ledger.forks, {})}.")
            reverse = next((job for job in waiting if job[0] is part and _is_reverse(job[1], found)), None)
            if self.goal(found, reverse[1] if reverse else ()):
                waiting = [job for job in waiting if job is not reverse]
        if waiting:
            self.say(0, f"The proofs of the other inequalities, {len(waiting)} in all, are left out.")
        if needs := dict.fromkeys(part.title for part in reading.parts if part.need):
            text = f"Also shown, so that each step is defined: {_by_need(needs)}."
            self.paragraphs.append(_paragraph(0, text))

    def goal(self, found: Sequence[Argument], reverse: Sequence[Argument]) -> bool:
        """Write one goal, from the last paragraph on. Returns whether that does for its ``reverse``."""
        place, opening, number = len(self.paragraphs) - 1, copy.deepcopy(self.paragraphs[-1]), self.number
        is_equation = self.proof(found, bool(reverse))
        if any(map(_is_too_long, self.paragraphs[place:])):
            self.paragraphs[place:], self.number = [opening], number
            self.say(0, f"Its formulas are too long to show. {_reasons([*found, *reverse])}")
            return True
        if not is_equation and _outlines(found) and _outlines(found) == _outlines(reverse):
            self.say(0, "The reverse inequality follows likewise.")
            return True
        return is_equation

    def proof(self, found: Sequence[Argument], is_equation: bool) -> bool:
        """One goal, directly or by induction. Returns whether its two sides were shown to be equal."""
        if len(found) == 1:
            return self.argument(found[0], 0, is_equation)
        printer, (base, *_) = self.notation.printer, found
        assert base.variable is not None and base.start is not None
        count = printer.atom(base.variable, {})
        self.say(0, f"By induction on ${count}$, from ${count} = {printer.poly(base.start, {})}$.")
        for argument in found:
            self.say(1, "", "Base." if argument.stage == "base" else "Step.")
            if argument.stage != "base":
                held = [self.phrases.universal(fact) for fact in argument.premises if fact.why == HYPOTHESIS]
                self.say(1, f"Assume that {listed(held)}." if held else f"Assume the claim at ${count}$.")
            self.argument(argument, 1, False)
        return False

    def argument(self, argument: Argument, depth: int, is_equation: bool) -> bool:
        goal, derivation, printer = argument.goal, argument.derivation, self.notation.printer
        premises = [fact.poly for fact in argument.premises]
        used = [fact.poly for fact in derivation.used()] if derivation else []
        self.lasting = lasting_witnesses([goal.small, goal.large, *premises], used)
        shown = regions(argument) if derivation and derivation.trees else []
        if derivation is not None and not self.notation.bounded:
            self.notation.bounded = {a.function for a in start_of(argument).atoms() if type(a) is Entry}
        only = shown[0].chains.get(id(shown[0].tree)) if len(shown) == 1 else None
        is_equation &= only is not None and all(chain.is_equality for chain in only)
        # That the largest difference is 0 does not make each one 0.
        is_equation &= derivation is not None and derivation.denial.poly == goal.small - goal.large
        indices, scope = printer.bind({}, [index.axis for index in goal.indices])
        at = {old: new.poly for old, new in zip(goal.indices, indices, strict=True)}
        small, large = (printer.poly(side.replaced(at), scope) for side in (goal.small, goal.large))
        statement = f"${small} {'=' if is_equation else LE} {large}$"
        if small == large or goal.small == goal.large:
            self.say(depth, f"Both sides come to ${small}$.")
            return True
        if derivation is None:
            self.say(depth, f"${small} {LE} {large}$, as the difference has no negative term.")
            return False
        if derivation.denial.poly != goal.small - goal.large:
            start = start_of(argument)
            enough = self.phrases.relation(start, start - derivation.denial.poly, {})
            statement += f" for all ${', '.join(scope.values())}$, that is, ${enough}$"
        self.say(depth, f"We show that {statement}.")
        if shown:
            self.regions(shown, derivation, depth)
        else:
            self.contradiction(derivation.facts, derivation, depth, {})
        return is_equation

    def regions(self, shown: Sequence[Region], derivation: Derivation, depth: int) -> None:
        """Each region in full, but for those in which a real parameter is at the end of its range."""
        edges = [r for r in shown if any(not atom.whole for poly in r.equations() for atom in poly.atoms())]
        full = [region for region in shown if region not in edges] or list(shown)
        zeros = [poly for region in shown if region not in full for poly in region.equations()[:1]]
        for region in full:
            zeros += [test.poly for test in region.boundary()]
            tests = [test for test in region.conditions if test not in region.boundary()]
            if len(full) > 1:
                self.say(depth + 1, f"{self.phrases.region_tests(region, tests)}.", "Case")
            elif tests:
                self.say(depth, f"Suppose that {self.phrases.region_tests(region, tests)}.")
            self.tree(region.tree, region, derivation, depth + (len(full) > 1), {})
        if zeros:
            ends = dict.fromkeys(map(self.phrases.vanishes, zeros))
            self.paragraphs.append(_paragraph(depth, f"The proof for {' or '.join(ends)} is left out here."))

    def tree(self, tree: Tree, region: Region, derivation: Derivation, depth: int, scope: Scope) -> None:
        if isinstance(tree, Certificate):
            if id(tree) not in region.chains:
                self.contradiction([step.fact for step in tree.steps], derivation, depth, scope)
            written = region.chains.get(id(tree), ())
            counts = Counter(atom for chain in written for atom in inner_atoms(_mentioned(chain)))
            shared = [atom.poly for atom, count in counts.items() if count > 1]
            scope = self.introduce(shared, depth, scope)
            for chain in written:
                self.chain(chain, region.signs.parameters, depth, scope)
            return
        scope = self.introduce([tree.condition.poly], depth, scope)
        cases = [(tree.condition, tree.then), (tree.condition.negated(), tree.otherwise)]
        cases.sort(key=lambda case: -sum(len(leaf.steps) for leaf in leaves(case[1])))  # the real work first
        for place, (test, branch) in enumerate(cases):
            self.say(depth + 1, f"{self.phrases.tests([test], scope)}.", "Case")
            if place and outline(branch) == outline(cases[0][1]):
                self.say(depth + 1, "Likewise, by the same steps.")
            else:
                self.tree(branch, region, derivation, depth + 1, scope)

    def chain(self, chain: Chain, parameters: Parameters, depth: int, scope: Scope) -> None:
        printer = self.notation.printer
        self.say(depth, "")
        scope = self.introduce(_mentioned(chain), depth, scope)
        if any(move.lemmas for move, _ in chain.lines):
            self.say(depth, "Then")
        downwards = printer.looks_negative(chain.start, parameters)

        def show(row: Row) -> str:
            return printer.row(negated(row) if downwards else row, parameters, scope)

        def sign(is_equality: bool) -> str:
            return "==" if is_equality else ">=" if downwards else "<="

        left = show(chain.start)
        for place, (move, row) in enumerate(chain.lines):
            reason = self.phrases.reason(move, parameters, scope)
            self.phrases.cited[chain] = self.line(
                "" if place else left, sign(move.is_equality), show(row), reason
            )
        if chain.solved is not None:
            self.phrases.cited[chain] = self.line(
                left, sign(chain.is_equality), show(chain.solved), "rearranging"
            )

    def contradiction(self, facts: Sequence[Fact], derivation: Derivation, depth: int, scope: Scope) -> None:
        facts = [fact for fact in facts if fact.poly != derivation.denial.poly and not is_by_form(fact)]
        ranges = [fact for fact in facts if fact.is_declared and fact.source is None]
        facts = [fact for fact in facts if fact not in ranges]
        scope = self.introduce(
            [p for fact in facts for p in (fact.poly, *(g.poly for g in fact.guards))], depth, scope
        )
        grounds = [
            *dict.fromkeys(self.phrases.why(fact, scope) for fact in ranges),
            *(["these facts"] if facts else []),
        ]
        words = f" from {listed(grounds)}" if grounds else ""
        self.say(depth, f"It follows by real arithmetic{words}{':' if facts else '.'}")
        for fact in facts:
            self.fact(fact, scope)

    def fact(self, fact: Fact, scope: Scope) -> None:
        reason = self.phrases.why(fact, scope)
        if fact.guards:
            reason = f"{reason}, if {self.phrases.tests(fact.guards, scope)}".removeprefix("this case, ")
        plus, minus = self.notation.printer.sides(fact.poly, scope)
        if plus.isdigit() and fact.sign == ">=":
            self.line(minus, "<=", plus, reason)
        else:
            self.line(plus, fact.sign, minus, reason)

    def introduce(self, polys: Iterable[Poly], depth: int, scope: Scope) -> Scope:
        """Give a letter to each witness that has none yet, and say what it is."""
        inner, phrases = dict(scope), []
        for atom in sorted(inner_atoms(polys), key=lambda atom: atom.order):
            if type(atom) is not Entry or not isinstance(atom.function, Witness) or atom in inner:
                continue
            if atom.function not in self.lasting and all(v.axis is None for v in atom.free):
                phrases.append(self.phrases.witness(atom.function.maximum, atom.parts, inner))
        if phrases:
            self.say(depth, f"Let {', and let '.join(phrases)}.")
        return inner


def _mentioned(chain: Chain) -> list[Poly]:
    polys = [product(monomial) for row in (chain.start, *(row for _, row in chain.lines)) for monomial in row]
    return polys + [fact.poly for move, _ in chain.lines for fact in move.facts]
