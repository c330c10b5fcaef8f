"""Instantiating facts on demand, from the atoms of a goal outwards.

A *witness* is an index at which a maximum is attained, and `sites` says where else facts are instantiated.
An atom is looked into even if it is met only under a guard that fails. So a fact about an atom must hold at
any index, on its axis or off it, or else carry a guard of its own.
"""

from theorycheck.prover import rules
from theorycheck.prover.averages import Averages
from theorycheck.prover.extremes import Extremes
from theorycheck.prover.families import generics_of
from theorycheck.prover.ledger import Fact
from theorycheck.prover.pool import EVERYTHING, EXTREMES, HYPOTHESIS, Pool
from theorycheck.prover.scalars import Applied
from theorycheck.prover.sites import steps_in
from theorycheck.prover.tensors import Entry, Maximum, Normalised, Sum, Witness, counts_iterations, is_steps
from theorycheck.prover.terms import Atom


class Facts(Pool):
    """The facts for one goal: those that are given, and all that their ``atoms`` lead to."""

    def __init__(self, assumed: list[Fact], denial: Fact, reach: int) -> None:
        super().__init__(assumed, denial, reach)
        self.extremes = Extremes(self, in_induction=any(fact.why == HYPOTHESIS for fact in assumed))
        self.averages = Averages(self, self.extremes)
        self.takes_logarithms = True
        self.atoms: list[Atom] = []
        self.stated = [fact for fact in (denial, *assumed) if not fact.indices]
        self.add_all([denial, *assumed])
        if reach >= EXTREMES:
            self.extremes.add_combinations(denial.poly)
        self.close()

    def close(self) -> None:
        """Go on until nothing is new."""
        count = -1
        while count != len(self._known):
            count = len(self._known)
            while self.queue:
                self._open(self.queue.popleft())
            self.extremes.add_magnitudes()
            self.averages.average_all()

    def _open(self, atom: Atom) -> None:
        """Add the facts about one atom."""
        self.atoms.append(atom)
        if type(atom) is Entry:
            self._open_entry(atom)
        elif type(atom) is Sum:
            self.averages.open(atom)
        else:
            for part in atom.parts:
                self.see(part)
        if type(atom) is Applied:
            self.add_all(rules.of_function(atom))
            inner = atom.parts[0].atom
            if (
                atom.name == "log"
                and type(inner) is Sum
                and len(inner.indices) == 1
                and inner.open
                and self.takes_logarithms
            ):
                self.averages.note_logarithm(inner)
        is_index = atom.axis is not None and not is_steps(atom.axis) and atom.axis.number is None
        if not is_index or atom in self.in_goal or self.reach == EVERYTHING:
            self.add_all(rules.by_nature(atom))

    def _open_entry(self, entry: Entry) -> None:
        function = entry.function
        for index in entry.parts:
            self.see(index)
        self.add_all(self.sites.add_site(entry))
        if isinstance(function, Witness):
            self.attain(function.maximum(*entry.parts))
        elif isinstance(function, Maximum):
            self.extremes.open(entry, function)
        elif isinstance(function, Normalised):
            self.add(rules.of_normalised(entry, function))
        elif not (function.law and generics_of(Fact(entry.poly))) or self.is_complete:
            here, may_move = steps_in(entry.poly), self._may_move(entry)
            self.add_all(f for f in rules.by_definition(entry) if may_move or steps_in(f.poly) <= here)

    def _may_move(self, entry: Entry) -> bool:
        """Whether an entry's equations may bring in another step.

        A numbered iteration leads back to its start.
        """
        pairs = zip(entry.function.axes, entry.parts, strict=True)
        return all(
            step in self.unfolded or (counts_iterations(axis) and step.number is not None)
            for axis, step in pairs
            if is_steps(axis)
        )
