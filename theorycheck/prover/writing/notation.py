"""The symbols of a written proof: one for each function, with the words that define it."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from theorycheck.prover.inputs import Symbols
from theorycheck.prover.ledger import Fact
from theorycheck.prover.scalars import named
from theorycheck.prover.solutions import Ball
from theorycheck.prover.tensors import Entry, Function, Maximum, Normalised, Sum, Witness, is_steps
from theorycheck.prover.terms import Atom, Poly, Variable, inner_atoms
from theorycheck.prover.tracing import Goal
from theorycheck.prover.writing.latex import Printer, is_minimum, letter, upright

_ACCENTS = (r"\hat", r"\tilde", r"\bar")


def _definition(function: Function) -> list[Poly]:
    """The polynomials that say what a function is."""
    if isinstance(function, Witness):
        return [function.maximum.body]
    if isinstance(function, Maximum | Normalised):
        return [function.body]
    return [fact.poly for _, fact in function.equations]


def _functions(polys: Iterable[Poly]) -> list[Function]:
    return list(dict.fromkeys(atom.function for atom in inner_atoms(polys) if type(atom) is Entry))


def reachable(polys: Iterable[Poly]) -> list[Function]:
    """The functions in some polynomials, and all that those are defined by."""
    found = _functions(polys)
    for function in found:
        found += [other for other in _functions(_definition(function)) if other not in found]
    return found


def lasting_witnesses(stated: Sequence[Poly], used: Sequence[Poly]) -> set[Function]:
    """The witnesses that need one name throughout, as a greedy policy does.

    They are those in what is ``stated``, and those that a definition or a sum holds in what is ``used``.
    """
    defining = [poly for function in _functions(used) for poly in _definition(function)]
    moving = (a.function for a in inner_atoms(used) if type(a) is Entry and any(v.axis for v in a.free))
    return {f for f in (*reachable([*stated, *defining]), *moving) if isinstance(f, Witness)}


def listed(words: Iterable[str]) -> str:
    *most, last = words
    return f"{', '.join(most)} and {last}" if most else last


class Notation:
    """Names functions as they come up. ``sentences`` then defines each, after those that it is made from."""

    def __init__(self, symbols: Symbols, goals: Iterable[Goal]) -> None:
        inputs = [*symbols.blocks.values(), *symbols.lengths.values()]
        self._names: dict[Function, str] = {f: upright(f.name) for f in inputs if isinstance(f, Function)}
        self._taken = {upright(symbol.name) for symbol in inputs}
        self._inputs = set(self._names)
        sides = [side for goal in goals for side in (goal.small, goal.large)]
        self._spoken_for = {function.name for function in reachable(sides)}
        self._bounds = set(_functions(sides))
        self.printer = Printer(self, self._taken)
        self.sentences: list[str] = []
        self._shorthands: list[str] = []  # those of the last sentence
        self.bounded: set[Function] = set()

    def is_taken(self, name: str, function: Function | None = None) -> bool:
        """Whether a name is in use, or could be read as one that is, as Q at the step 0 could as Q₀."""
        if function is not None and any(map(is_steps, function.axes)):
            return any(other == name or other.startswith(f"{name}_") for other in self._taken)
        stepped = (other for f, other in self._names.items() if other and any(map(is_steps, f.axes)))
        return name in self._taken or any(name.startswith(f"{other}_") for other in stepped)

    def name(self, function: Function) -> str:
        if function not in self._names:
            if isinstance(function, Witness):
                self._name_witness(function)
            elif isinstance(function, Normalised):
                self._name_normalised(function)
            elif isinstance(function, Ball):
                name = self._take(function, _variants(function.name))
                self.sentences.append(f"The kernels ${name}_u$ are the members of an uncertainty set.")
            elif isinstance(function, Maximum) and not function.name:
                self._name_maximum(function)
            else:
                self._name_solution(function)
        return self._names[function]

    def introduced(self) -> list[Function]:
        """The functions whose names the proof chose. Of the inputs, that is one with a prime, such as P′."""
        return [f for f, name in self._names.items() if name and (f not in self._inputs or "'" in name)]

    def _take(self, function: Function, wishes: Iterable[str]) -> str:
        self._names[function] = name = next(wish for wish in wishes if not self.is_taken(wish, function))
        self._taken.add(name)
        return name

    def _at_letters(self, function: Function) -> tuple[list[Poly], dict[Atom, str]]:
        indices, scope = self.printer.bind({}, function.axes)
        return [index.poly for index in indices], dict(scope)

    def _name_maximum(self, function: Maximum) -> None:
        """A long maximum gets a letter. So does the best of some Q-values, which is their V."""
        body, is_overall = function.body, all(map(is_steps, function.axes))
        is_short = len(body.terms) == 1 and all(type(atom) is Entry for atom in body.atoms())
        wishes: Iterator[str] = (f"W_{{{n}}}" for n in itertools.count(1))
        if is_short:
            inner = self.name(body.atom.function) if type(body.atom) is Entry else ""
            best = re.sub(r"^(\\(hat|tilde|bar)\{)?Q", r"\1V", inner)
            if is_overall or best == inner or self.is_taken(best, function) or best in self._spoken_for:
                self._names[function] = ""
                return
            wishes = iter([best])
        elif is_overall:
            is_distance = any(type(a) is Sum and named(a.parts[0].atom, "abs") for a in body.atoms())
            usual = [r"\Delta"] if function in self.bounded else []
            usual += ["D"] if is_distance else [r"\varepsilon", r"\delta"] if function in self._bounds else []
            wishes = itertools.chain(usual, (f"M_{{{n}}}" for n in itertools.count(1)))
        arguments, scope = self._at_letters(function)
        meaning = self.printer.extreme(function, arguments, scope)
        name = self._take(function, wishes)
        if self.sentences and self.sentences[-1].startswith("Write "):
            self.sentences.pop()
        else:
            self._shorthands = []
        self._shorthands.append(f"${self.printer.at(name, function, arguments, scope)} = {meaning}$")
        self.sentences.append(f"Write {listed(self._shorthands)}.")

    def _name_witness(self, function: Witness) -> None:
        top = function.maximum
        arguments, scope = self._at_letters(function)
        indices, inner = self.printer.bind(scope, [index.axis for index in top.indices])
        body = top.at(arguments, [index.poly for index in indices])
        word, body = ("minimises", -body) if is_minimum(top) else ("maximises", body)
        meaning, chosen = self.printer.poly(body, inner), letter(function.target)
        is_policy = chosen == "a" and "s" in map(letter, function.axes)
        stem = r"\pi" if is_policy else f"{chosen}^*"
        names = [self._take(witness, _numbered(stem)) for witness in top.witnesses]
        table = body.atom
        is_row = type(table) is Entry and list(table.parts) == [*arguments, indices[0].poly]
        if (
            is_policy
            and is_row
            and word == "maximises"
            and type(table) is Entry
            and self.name(table.function)
        ):
            self.sentences.append(f"The policy ${names[0]}$ is greedy for ${self.name(table.function)}$.")
            return
        pairs = zip(names, top.witnesses, strict=True)
        left = ", ".join(self.printer.at(name, witness, arguments, scope) for name, witness in pairs)
        over = ", ".join(inner[index] for index in indices)
        self.sentences.append(f"Let ${left}$ be the first ${over}$ that {word} ${meaning}$.")

    def _name_normalised(self, function: Normalised) -> None:
        indices, scope = self._at_letters(function)
        weight = self.printer.poly(function.weight(*indices), scope)
        name = self._take(function, _numbered(r"\pi" if letter(function.axes[-1]) == "a" else "p"))
        entry = self.printer.at(name, function, indices, scope)
        self.sentences.append(f"The distribution ${entry}$ is in proportion to ${weight}$.")

    def _name_solution(self, function: Function) -> None:
        """A function that solves equations. V and Q of one policy in one model get their names together."""
        pair = {function.name[:1]: function}
        for other in reachable(_definition(function)):
            is_partner = {other.name[:1], function.name[:1]} == {"V", "Q"} and other not in self._names
            if (
                is_partner
                and other.name[1:] == function.name[1:]
                and function in reachable(_definition(other))
            ):
                pair[other.name[0]] = other
        pair = dict(sorted(pair.items(), reverse=True))
        policy = self._policy(pair["V"], pair["Q"]) if len(pair) == 2 else None
        wishes = {f: upright(f.name) for f in pair.values()}
        if policy is not None:
            wishes = {f: f"{stem}^{{{self.name(policy)}}}" for stem, f in pair.items()}
        is_optimal = len(pair) == 2 and function.name[1:] == "^*"
        model = self._model_of(pair["Q"], pair["V"]) if policy is not None or is_optimal else None
        options = zip(*map(_variants, wishes.values()), strict=False)
        if len(pair) == 2 and model != "" and function.name[1:2] == "^":
            next(options)  # V* and V^π are kept for what a reader takes them to be
        names = next(option for option in options if not any(map(self.is_taken, option, wishes)))
        for member, name in zip(wishes, names, strict=True):
            self._take(member, [name])
        if model is not None:
            whose = f"the values of ${self.name(policy)}$" if policy else "the optimal values"
            self.sentences.append(
                f"${self.name(pair['V'])}$ and ${self.name(pair['Q'])}$ are {whose}{model}."
            )
        elif equations := [f"${text}$" for member in pair.values() for text in self._equations(member)]:
            symbols = listed(f"${name}$" for name in names)
            self.sentences.append(
                f"{symbols} {'are' if len(names) > 1 else 'is'} given by {listed(equations)}."
            )

    def _policy(self, V: Function, Q: Function) -> Function | None:
        """The policy under which V is the plain mean of Q, if there is one."""
        if not V.equations or not re.match(r"V\^\{", V.name):
            return None
        poly = V.equations[0][1].poly
        others = [f for f in _functions([poly]) if f not in (V, Q)]
        is_mean = sorted(poly.terms.values()) == [-1, 1] and all(
            len(monomial) == 1 for monomial in poly.terms
        )
        if is_mean and len(others) == 1 and (others[0].law or others[0].target is not None):
            return others[0]
        return None

    def _model_of(self, Q: Function, V: Function) -> str | None:
        """If Q = r + γPV for some inputs r and P, the words for those that are not the claim's model's."""
        poly = Q.equations[0][1].poly
        scalars = {
            atom.name for atom in inner_atoms([poly]) if type(atom) is Variable and atom.role == "scalar"
        }
        tables = [f for f in _functions([poly]) if f not in (Q, V)]
        is_bellman = (
            sorted((f.law, len(f.axes) - len(Q.axes)) for f in tables) == [(False, 0), (True, 1)]
            and all(f in self._inputs for f in tables)
            and sorted(poly.terms.values()) == [-1, -1, 1]
            and scalars == (set() if is_steps(Q.axes[0]) else {r"\gamma"})
            and sum(power for monomial in poly.terms for _, power in monomial) == 3 + len(scalars)
        )
        if not is_bellman:
            return None
        others = [
            f"the {'kernel' if f.law else 'reward'} ${self.name(f)}$"
            for f in tables
            if f.name not in ("P", "r")
        ]
        return f" under {listed(others)}" if others else ""

    def _equations(self, function: Function) -> Iterator[str]:
        if isinstance(function, Maximum):
            arguments, scope = self._at_letters(function)
            entry = self.printer.at(self.name(function), function, arguments, scope)
            yield f"{entry} = {self.printer.extreme(function, arguments, scope)}"
        for pattern, fact in function.equations:
            yield self._equation(function(*pattern), fact)

    def _equation(self, entry: Poly, fact: Fact) -> str:
        indices, scope = self.printer.bind({}, [slot.axis for slot in fact.indices])
        at = {slot: index.poly for slot, index in zip(fact.indices, indices, strict=True)}
        entry, gap = entry.replaced(at), fact.poly.replaced(at)
        if gap.terms.get(next(iter(entry.terms))) == 1:
            return f"{self.printer.poly(entry, scope)} = {self.printer.poly(entry - gap, scope)}"
        return " = ".join(self.printer.sides(gap, scope))


def _numbered(stem: str) -> Iterator[str]:
    yield stem
    yield from (f"{stem}_{{{n}}}" for n in itertools.count(1 if stem == r"\pi" else 2))


def _variants(name: str) -> Iterator[str]:
    """A name, and others that are like it: V, V̂, Ṽ, V̄, and then with numbers."""
    yield name
    if name[:1].isalpha():
        yield from (f"{accent}{{{name[0]}}}{name[1:]}" for accent in _ACCENTS)
    yield from (f"{{{name}}}^{{({n})}}" for n in itertools.count(2))
