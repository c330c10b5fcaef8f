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

    ``like`` is a table of its shape and type, with unknown entries. Each step is taken on that, and so has to
    be defined whatever the entries are. A branch on it is followed both ways. Its operators are attached in
    `methods`.
    """

    __slots__ = ("_source", "like")
    __array_ufunc__ = None

    def __init__(self, source: str, like: Any) -> None:
        self._source, self.like = source, like

    def refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise NotRead(self._source)

    def __bool__(self) -> bool:
        self.like.item()  # a longer array has no truth value
        return current.ledger.guess()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        self.refuse()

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
            source = error.source
        return _hidden(function(*_shown(args), **{name: _shown(x) for name, x in options.items()}), source)

    return apply


def _shown(x: Any) -> Any:
    """An argument with a table in place of each `Unread`."""
    if type(x) in (list, tuple):
        return type(x)(map(_shown, x))
    return x.like if isinstance(x, Unread) else x


def _hidden(result: Any, source: str) -> Any:
    """A result without its values. A number of axes, or the length of a numbered one, hides none."""
    if type(result) is tuple:
        return tuple(_hidden(part, source) for part in result)
    return result if isinstance(result, int | Unread) else Unread(source, result)
