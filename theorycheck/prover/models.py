"""Models made of tables, and the validation of arguments as things to prove."""

from typing import Any

from theorycheck.exact.number import Exact
from theorycheck.mdp.model import MDP, FiniteHorizonMDP
from theorycheck.prover import arithmetic as a
from theorycheck.prover.indexing import as_shape, broadcast_to, identity
from theorycheck.prover.ledger import Fact, NeedsSize, current
from theorycheck.prover.tables import Table, as_numbers, as_table, need
from theorycheck.prover.terms import Untraceable


def as_reals(x: Any, name: str = "", shape: Any = None) -> Table:
    """A private table of reals. If ``shape`` is given, it must have that one at every size."""
    table = as_numbers(as_table(x))
    if shape is not None and table.axes != tuple(as_shape(shape)):
        raise NeedsSize(f"{name} has the right shape only at some sizes")
    return Table(table.axes, table.cells.copy())


def as_real(
    x: Any, name: str, lo: Any = None, hi: Any = None, *, open_lo: bool = False, open_hi: bool = False
) -> Table:
    """A number in a range. Ends that only guard against overflow are left out, as the reals have none."""
    if as_table(x).kind == "bool":
        raise Untraceable(f"{name} is a bool")
    number = as_reals(x, name, ())
    above, below = a.greater if open_lo else a.greater_equal, a.less if open_hi else a.less_equal
    for end, inside in ((lo, above), (hi, below)):
        if end is not None and not (type(end) is Exact and abs(end.floats()) >= 1e100):
            need(inside(number, end), f"{name} in range")
    return number


def as_discount(gamma: Any) -> Table:
    return as_real(gamma, "gamma", 0, 1, open_hi=True)


def as_count(n: Any, name: str, least: Any = 0) -> Any:
    count = as_table(n)
    if count.kind != "int" or count.ndim or count.shared:
        raise Untraceable(f"{name} is not known to be a whole number")
    need(a.greater_equal(count, least), f"{name} in range")
    return count.item() if type(n) is Table else int(n)


def as_distributions(x: Any, name: str, shape: Any = None, axes: Any = ()) -> Table:
    table = as_reals(x, name, shape)
    mass = a.total(table, -1)
    for test in (a.greater_equal(table, 0), a.greater_equal(mass, 1), a.less_equal(mass, 1)):
        need(test, f"distributions in {name}")
    return table


def _read_only(table: Table) -> Table:
    return table.view_of(table)


class Model:
    """What both kinds of traced model share. ``FIELDS`` are the arguments of the ``REAL`` class."""

    FIELDS: tuple[str, ...]
    REAL: type
    P: Any
    r: Any
    allowed = None

    @property
    def S(self) -> Any:
        return self.r.shape[-2]

    @property
    def A(self) -> Any:
        return self.r.shape[-1]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name in ("trusted", "description"):  # what others probe for
            raise AttributeError(name)
        raise Untraceable(f"the prover does not read a model's .{name}")

    def __setattr__(self, name: str, value: Any) -> None:
        raise Untraceable("it changes a model, which is frozen")

    def __eq__(self, other: object) -> bool:
        raise Untraceable("two models are compared")

    def __repr__(self) -> str:
        raise Untraceable("a model is needed as text")

    def _take(self, P: Any, r: Any, allowed: Any, steps: tuple[Any, ...] = ()) -> None:
        """Each table is the same for all ``steps``, or else has an axis for them."""
        if allowed is not None:
            raise Untraceable("the prover does not read action sets")
        S, A = as_table(r).shape[-2:]
        r = as_reals(r, "r", (S, A) if as_table(r).ndim == 2 else (*steps, S, A))
        P = as_distributions(P, "P", (S, A, S) if as_table(P).ndim == 3 else (*steps, S, A, S))
        a.need_entries(r, None)
        if steps:
            P, r = broadcast_to(P, (*steps, S, A, S)), broadcast_to(r, (*steps, S, A))
        vars(self).update(P=_read_only(P), r=_read_only(r))


class Discounted(Model):
    """Stands for `MDP`."""

    FIELDS, REAL = ("P", "r", "gamma"), MDP
    gamma: Any

    def __init__(self, P: Any, r: Any, gamma: Any, allowed: Any = None) -> None:
        self._take(P, r, allowed)
        vars(self).update(gamma=as_discount(gamma))

    @property
    def h(self) -> Table:
        return a.divide(1, a.subtract(1, self.gamma))

    def replace(self, **changes: Any) -> "Discounted":
        return Discounted(**{"P": self.P, "r": self.r, "gamma": self.gamma, **changes})


class Episodic(Model):
    """Stands for `FiniteHorizonMDP`."""

    FIELDS, REAL = ("P", "r", "H", "rho"), FiniteHorizonMDP
    H: Any
    rho: Table

    def __init__(self, P: Any, r: Any, H: Any, rho: Any = None, allowed: Any = None) -> None:
        H = as_count(H, "H", 1)
        self._take(P, r, allowed, (H,))
        rho = identity(self.S)[0] if rho is None else rho  # type: ignore[index]
        vars(self).update(H=H, rho=_read_only(as_distributions(rho, "rho", (self.S,))))


TRACED: dict[type, type[Model]] = {traced.REAL: traced for traced in (Discounted, Episodic)}


def as_model(mdp: Any) -> Any:
    """A traced model from one, or from an exact one."""
    if isinstance(mdp, Model):
        return mdp
    if type(mdp) not in TRACED:
        raise Untraceable(f"a {type(mdp).__name__} is given as a model")
    return TRACED[type(mdp)](**mdp.description().fields)


def summing_to_one(table: Table) -> Table:
    """Distributions on a numbered axis. Their sums are written out, so that they are 1 has to be stated."""
    for mass in (total := a.total(table, -1)).entries():
        current.ledger.assumed.append(Fact(mass - 1, "==", "a distribution sums to 1", tuple(total.slots)))
    return table
