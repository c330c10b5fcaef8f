"""``for t in range(n)``, where n is the horizon or an integer input: one turn, traced at an unknown step.

The body runs twice. The first run shows what it depends on, and which arrays it fills row by row. In the
second, each variable that it carries is a `Recurrence`, which that turn then defines. It runs once more if
an integer has turned real in the last run. Any other effect of the body ends the trace, and the loop is
unrolled at the declared sizes instead.
"""

import itertools
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from types import FrameType
from typing import Any, NoReturn

from theorycheck.exact.number import Exact
from theorycheck.prover.frames import rebind, stored_in_body
from theorycheck.prover.ledger import Fact, NeedsSize, current, with_entries
from theorycheck.prover.recurrences import Recurrence, functions_in, with_rows
from theorycheck.prover.scalars import Condition
from theorycheck.prover.scrutiny import Kept
from theorycheck.prover.solutions import Let
from theorycheck.prover.tables import Table, as_axis, as_table, broadcast, build, promoted, scalar
from theorycheck.prover.tensors import Function
from theorycheck.prover.terms import ZERO, Poly, Variable, as_poly, is_positive
from theorycheck.prover.unread import Gone

ONLY_UNROLLED = "it has a loop that the prover can only unroll"

Effects = Callable[[], int]
"""Raises if the claim has changed what it keeps between calls, and otherwise counts its branches so far."""


def traced_range(effects: Effects, *ends: Any) -> Any:
    start, stop, step = (as_poly(as_axis(x)) for x in ((0, *ends, 1) if len(ends) == 1 else (*ends, 1)[:3]))
    count = (stop - start) * step
    roles = {variable.role for variable in count.free}
    if len(ends) > 3 or step.number not in (1, -1) or roles not in ({"horizon"}, {"integer"}):
        return range(*ends)
    current.ledger.counted |= count.free
    return Steps(start if step.number == 1 else stop + 1, count, step.number == -1, effects)


@dataclass(eq=False)
class Steps:
    """The ``count`` integers from ``lowest`` up, which only a ``for`` statement may use."""

    lowest: Poly
    count: Poly
    backwards: bool
    effects: Effects
    turns_left: float = float("inf")  # what `reversed` gives can be run through once

    def refuse(self, *_: Any) -> NoReturn:
        raise NeedsSize(ONLY_UNROLLED, self.count)

    __bool__ = __eq__ = __hash__ = __repr__ = __format__ = __len__ = refuse

    def __reversed__(self) -> "Steps":
        return replace(self, backwards=not self.backwards, turns_left=1)

    def __iter__(self) -> Iterator[Table]:
        frame = sys._getframe(1)
        stored = stored_in_body(frame)
        self.turns_left -= 1
        if stored is None or current.ledger.loop is not None or self.turns_left < 0:
            self.refuse()
        current.ledger.loop = Loop(self, frame, stored)
        return current.ledger.loop.turns()


@dataclass
class _Filled:
    """An array whose row t + ``shift`` is written in the turn t."""

    table: Table
    before: Table
    shift: int
    sequence: Recurrence | None = None
    row: Table | None = None


class Loop:
    """One ``for`` statement, from its start to its end. The turns are numbered by ``t``, in either order."""

    def __init__(self, steps: Steps, frame: FrameType, stored: list[str]) -> None:
        self.steps, self.frame, self.stored = steps, frame, stored
        # Over an integer input the sequence has no end, so that an induction can run on that input.
        self.is_endless = any(variable.role == "integer" for variable in steps.count.free)
        if self.is_endless and steps.backwards:
            steps.refuse()
        self.length = as_poly(as_axis(Let().endless())) if self.is_endless else steps.count + 1
        self.t = Variable("t", "loop", self.length - 1)
        self.before = dict(frame.f_locals)
        self.first = {
            name: self._frozen(self.before[name])
            for name in stored
            if name in self.before and type(self.before[name]) is not Gone
        }
        self.kinds = {name: first.kind for name, first in self.first.items()}  # which hold in every turn
        tables = {name: x for name, x in self.before.items() if type(x) is Table}
        self.writable = {id(x): name for name, x in tables.items() if not x.shared}
        self.filled: dict[str, _Filled] = {}
        self.carried: dict[str, Recurrence] = {}
        self.unsettled: set[Function] = set()  # for each filled array, the rows that a turn may not read
        self.views: list[tuple[Table, Table]] = []  # each with its base, in the order they were taken
        self.kept = Kept()
        self.kept.note(list(self.before.values()))
        if not self.kept.sees_all:
            steps.refuse()

    def turns(self) -> Iterator[Table]:
        ledger, count = current.ledger, self.steps.count
        ledger.need(Condition(count), [], "a number of turns that is not negative")
        needed, fixed = len(ledger.needed), self._unchanging()
        free = frozenset[Variable]()
        for run in itertools.count(1):
            del ledger.needed[needed:]
            self._enter(declared := free)
            yield scalar(self.steps.lowest + self.t.poly, "int")
            results = self._leave()
            polys = [poly for table in self._made(results) for poly in table.polys()]
            firsts = [*self.first.values(), *(filled.before for filled in self.filled.values())]
            variables = (poly.free for poly in (*polys, *(p for table in firsts for p in table.polys())))
            free = frozenset(v for v in self.length.free.union(*variables) if v.role not in ("slot", "loop"))
            if self._unchanging() != fixed:
                self.steps.refuse()
            widened = [name for name, kind in self.kinds.items() if kind == "int" != results[name].kind]
            self.kinds |= dict.fromkeys(widened, "mixed")
            if run > 1 and not widened:
                break
        read = functions_in(polys)
        if self.unsettled & read or not free <= declared:
            self.steps.refuse()
        ledger.needed[needed:] = [
            (part, n) for fact, n in ledger.needed[needed:] for part in self._at_every_turn(fact)
        ]
        for filled in self.filled.values():
            self._fill(filled, read)
        rebind(self.frame, {name: self._final(name, x, read) for name, x in results.items()})
        ledger.loop = None

    def _unchanging(self) -> tuple[int, ...]:
        return self.steps.effects(), len(current.ledger.forks), len(current.ledger.assumed)

    def _frozen(self, x: Any) -> Table:
        """A value that may go by two names after the loop, so that neither may write to it."""
        if type(x) not in (Table, int, Exact) or (table := as_table(x)).kind == "bool":
            self.steps.refuse()
        if table.shared and not table.ndim:  # an array, which += would change in place
            self.steps.refuse()
        return table.view_of(table) if table.ndim else table

    def _enter(self, free: frozenset[Variable]) -> None:
        """Put the state before the turn t in place of the state before the loop."""
        t, values = self.t.poly, {}
        for name, first in self.first.items():
            self.carried[name] = sequence = Recurrence(name, self.length, first.axes, free)
            values[name] = self._frozen(sequence.at(t + int(self.steps.backwards), self.kinds[name]))
        rebind(self.frame, values)
        for name, filled in self.filled.items():
            self._enter_rows(name, filled, free)

    def _enter_rows(self, name: str, filled: _Filled, free: frozenset[Variable]) -> None:
        """The turn may read the row that the last one wrote, and its own, which is still as it was."""
        table, own = filled.table, self.t.poly + filled.shift
        previous = own + (1 if self.steps.backwards else -1)
        sequence = Recurrence(name, as_poly(table.axes[0]), table.axes[1:], free)
        filled.sequence, filled.row = sequence, None
        self.unsettled.add(others := Function("", sequence.function.axes, free=self.t.free))
        known = {
            previous: lambda *indices: sequence.function(previous, *indices),
            own: lambda *indices: filled.before.at([own, *indices]),
        }
        table.cells[...] = with_rows(table, known, others).cells

    def write(self, table: Table, key: Any, value: Table) -> bool:
        """Do ``table[key] = value`` if that is an array from before the loop. Only whole rows will do."""
        if id(table) not in self.writable:
            return False
        index, *rest = key if type(key) is tuple else (key,)
        is_row = all(type(x) is slice and x.start is x.stop is x.step is None for x in rest)
        shift = (as_poly(as_axis(index)) - self.t.poly).number if is_row and not index.ndim else None
        spare = (as_poly(table.axes[0]) - self.steps.count).number
        fits = promoted([table, value])[1] == table.kind and value.kind in ("real", "int")
        if self.is_endless or (spare, shift) not in ((0, 0), (1, 0), (1, 1)) or not fits:
            self.steps.refuse()
        before = Table(table.axes, table.cells.copy(), table.kind)
        filled = self.filled.setdefault(self.writable[id(table)], _Filled(table, before, int(shift or 0)))
        if filled.row is not None or filled.shift != shift or len(rest) >= table.ndim:
            self.steps.refuse()
        if broadcast([table.axes[1:], value.axes]) != table.axes[1:]:
            self.steps.refuse()
        table.view_of(table)  # so that nothing but this writes to it
        filled.row = row = build(table.axes[1:], value.broadcast_at, table.kind)
        old, written = table.copy(), {self.t.poly + filled.shift: lambda *indices: row.at(indices)}
        table.cells[...] = with_rows(table, written, lambda *indices: old.at(indices)).cells
        self._spoil_views(table)
        return True

    def _spoil_views(self, table: Table) -> None:
        """NumPy's earlier views of a table see what is written to it. Ours would not, so none may be read."""
        stale = {table.storage}
        for view, base in self.views:
            if base.storage in stale:
                stale.add(view.storage)
                unknown = Function("", tuple(map(as_poly, view.axes)), free=self.t.free)
                self.unsettled.add(unknown)
                view.cells[...] = build(view.axes, lambda indices, f=unknown: f(*indices)).cells  # type: ignore[misc]

    def _leave(self) -> dict[str, Any]:
        """What the turn has assigned. With that undone, all must be as it was before the loop."""
        after = dict(self.frame.f_locals)
        results = {name: after[name] for name in self.stored if name in after}
        others = (after.keys() | self.before.keys()) - results.keys()
        if any(after.get(name, self) is not self.before.get(name) for name in others):
            self.steps.refuse()
        for name, x in results.items():
            if any(x is filled.table for filled in self.filled.values()):
                self.steps.refuse()
            if name in self.first:
                results[name], first = self._frozen(x), self.first[name]
                if results[name].axes != first.axes or (first.kind == "real" != results[name].kind):
                    self.steps.refuse()
            elif x is None:  # which `is None` could tell from anything that stood for it
                self.steps.refuse()
        rebind(self.frame, {name: self.before[name] for name in results if name in self.before})
        for filled in self.filled.values():
            filled.table.cells[...] = filled.before.cells
        if self.kept.has_changed():
            self.steps.refuse()
        return results

    def _made(self, results: dict[str, Any]) -> list[Table]:
        """Each table that the turn has made."""
        rows = [self.steps.refuse() if filled.row is None else filled.row for filled in self.filled.values()]
        return [*rows, *(x for x in results.values() if type(x) is Table and x.kind != "bool")]

    def _at_every_turn(self, fact: Fact) -> list[Fact]:
        """What a turn needs to be defined. It may not rest on the sequences, whose equations rest on it."""
        sequences = [*self.carried.values(), *(filled.sequence for filled in self.filled.values())]
        own = {*self.unsettled, *(sequence.function for sequence in sequences if sequence)}
        if own & functions_in([fact.poly, *(guard.poly for guard in fact.guards)]):
            self.steps.refuse()
        if self.t not in fact.poly.free:
            return [fact]
        return with_entries(replace(fact, indices=(*fact.indices, self.t)))

    def _by_turn(self, table: Table) -> Table:
        """A table of the turn t, for every t along a new first axis."""
        return build(
            (self.length - 1, *table.axes),
            lambda indices: table.at(indices[1:]).replaced({self.t: indices[0]}),
            table.kind,
        )

    def _fill(self, filled: _Filled, read: set[Function]) -> None:
        assert filled.sequence and filled.row is not None
        table, function, rows = filled.table, filled.sequence.function, self._by_turn(filled.row)
        is_whole = rows.axes == table.axes
        if is_whole and function not in read:
            table.cells[...] = rows.cells
            return
        if table.kind != "real":
            self.steps.refuse()
        start = ZERO if filled.shift else self.steps.count
        first = build(table.axes[1:], lambda indices: filled.before.at([start, *indices]))
        filled.sequence.define(None if is_whole else start, first, rows, filled.shift, self.steps.backwards)
        table.cells[...] = build(table.axes, lambda indices: function(*indices)).cells

    def _final(self, name: str, result: Any, read: set[Function]) -> Any:
        """The value of a variable after the last turn."""
        count, backwards = self.steps.count, self.steps.backwards
        sequence, has_run = self.carried.get(name), is_positive(count)
        if sequence and (sequence.function in read or not has_run):
            first = self.first[name]
            sequence.define(
                count if backwards else ZERO, first, self._by_turn(result), int(not backwards), backwards
            )
            return self._frozen(sequence.at(ZERO if backwards else count, self.kinds[name]))
        is_number = type(result) is Table and result.kind != "bool"
        if not (has_run and is_number):
            return Gone()
        last = {self.t: ZERO if backwards else count - 1}
        self._frozen(result)
        return self._frozen(
            build(result.axes, lambda indices: result.at(indices).replaced(last), result.kind)
        )
