"""Results that the prover carries along without reading, so that ``informative=`` need not cost a proof."""

import functools
from collections.abc import Callable
from typing import Any, NoReturn

from theorycheck.prover.ledger import current
from theorycheck.prover.terms import Untraceable


class NotRead(Untraceable):
    """The value of an `Unread` is needed."""

    def __init__(self, source: str) -> None:
        super().__init__(f"it needs the value of {source}, which the prover does not read")
        self.source = source


class Unread:
    """The result of a call that changes nothing, and whatever is computed from it.

    Nothing is known of it, so a branch on it is followed both ways. Its operators are attached in `methods`.
    """

    __slots__ = ("_source",)
    __array_ufunc__ = None

    def __init__(self, source: str) -> None:
        self._source = source

    def refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise NotRead(self._source)

    def __bool__(self) -> bool:
        return current.ledger.guess()

    def __getitem__(self, key: Any) -> "Unread":
        return Unread(self._source)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return Unread(self._source) if name in ("size", "shape", "T") else self.refuse()

    __hash__ = __float__ = __index__ = __len__ = __iter__ = __contains__ = __setitem__ = refuse
    __repr__ = __str__ = __format__ = __array__ = __round__ = __reduce_ex__ = refuse


class Gone:
    """A variable that a loop assigns, whose last value is not known. It could be of any type."""

    __slots__ = ()
    __array_ufunc__ = None

    def refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise Untraceable("it reads a variable after its loop, and the prover does not know the last value")

    __getattr__ = __bool__ = __eq__ = __ne__ = __hash__ = __repr__ = __format__ = __reduce_ex__ = refuse


def passing_unread(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function that changes none of its arguments, and now gives an `Unread` where it is given one."""

    @functools.wraps(function)
    def apply(*args: Any, **options: Any) -> Any:
        try:
            return function(*args, **options)
        except NotRead as error:
            return Unread(error.source)

    return apply


def unread_call(name: str, operands: int) -> Callable[..., Unread]:
    """Stands for a library function. An argument past its ``operands`` could be an array that it fills."""

    def call(*args: Any, **options: Any) -> Unread:
        if len(args) > operands or "out" in options:
            raise Untraceable(f"the prover does not read this form of {name}, which may fill an array")
        return Unread(name)

    return call
