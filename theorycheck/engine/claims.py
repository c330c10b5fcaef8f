"""Declaring a claim: its function, its inputs, its statement and its broken variants."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from theorycheck.errors import InputError
from theorycheck.mdp.checks import as_count
from theorycheck.spaces.domain import Domain
from theorycheck.spaces.space import Space

Function = Callable[..., Any]


class Variant:
    """A broken form of a claim, which passes only by being refuted. It shows that the check can fail.

    A space among ``changes`` replaces that input's space, which drops an assumption. ``cases``,
    ``examples`` and ``theory`` replace the claim's. Anything else is passed to the claim's function.
    """

    def __init__(self, name: str, /, **changes: Any) -> None:
        self.name, self.changes = name, changes


@dataclass(frozen=True)
class Proof:
    """A function that returns relations between sympy expressions, and what they cover."""

    scope: str
    function: Function


@dataclass(frozen=True)
class Erratum:
    """A place where a source is wrong or incomplete as printed."""

    tag: str
    kind: Literal["wrong formula", "missing assumption", "typo", "ambiguous"]
    note: str


@dataclass(frozen=True)
class Run:
    """What an experiment is told: its seed, and whether it may take ten times as long."""

    seed: int
    thorough: bool


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Claim:
    """A checkable statement. Calling it calls its function. See `claim` for the fields."""

    function: Function
    spaces: Mapping[str, Space]
    id: str
    title: str
    statement: str
    source: str = ""
    assumptions: Sequence[str] = ()
    expected: Literal["refuted"] | None = None
    erratum: Erratum | None = None
    variants: Sequence[Variant] = ()
    examples: Sequence[Mapping[str, Any]] = ()
    cases: int | None = None
    proof: Proof | None = None
    exhaustive: bool = False
    oracle: Literal["exact", "conic"] = "exact"
    models_up_to: int = 0
    experimental: bool = False
    theory: Mapping[str, float] = field(default_factory=dict)
    knobs: Mapping[str, Any] = field(default_factory=dict)
    pins: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        try:
            self._validate()
        except InputError as error:
            raise InputError(f"{self.location}: claim {self.id}: {error}") from None

    def _validate(self) -> None:
        parameters = inspect.signature(self.function).parameters
        open_ended = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
        for name in (*self.spaces, *self.knobs):
            if name not in parameters and not open_ended:
                raise InputError(
                    f"unknown input {name!r}; the function takes {', '.join(parameters) or 'none'}"
                )
        for name, p in list(parameters.items())[self.experimental :]:
            if (
                p.default is p.empty
                and p.kind is not p.VAR_KEYWORD
                and name not in {**self.spaces, **self.knobs}
            ):
                raise InputError(f"the input {name!r} has no space; add {name}=spaces.… to the decorator")
        if self.expected not in (None, "refuted") or self.oracle not in ("exact", "conic"):
            raise InputError('expected can only be "refuted", and oracle only "exact" or "conic"')
        if self.cases is not None:
            as_count(self.cases, "cases", 1)
        if self.domain.count() > 1e6 and self.exhaustive:
            raise InputError("exhaustive needs integers, choices or sizes, with at most a million cases")
        if len({variant.name for variant in self.variants}) < len(self.variants):
            raise InputError("two variants have the same name")

    def __call__(self, *args: Any, **inputs: Any) -> Any:
        return self.__wrapped__(*args, **inputs)

    def __repr__(self) -> str:
        return f"<claim {self.id}>"

    @functools.cached_property
    def __wrapped__(self) -> Function:
        return functools.partial(self.function, **self.knobs) if self.knobs else self.function

    @functools.cached_property
    def domain(self) -> Domain:
        return Domain(self.spaces)

    @property
    def code(self) -> Any:
        return inspect.unwrap(getattr(self.function, "func", self.function)).__code__

    @property
    def location(self) -> str:
        return f"{shown(self.code.co_filename)}:{self.code.co_firstlineno}"

    def changed(self, /, **changes: Any) -> "Claim":
        """This claim with other spaces, fields or keywords for its function."""
        spaces = {name: value for name, value in changes.items() if isinstance(value, Space)}
        fields = {name: value for name, value in changes.items() if name in _FIELDS and name not in spaces}
        knobs = {name: value for name, value in changes.items() if name not in spaces and name not in fields}
        if clash := knobs.keys() & self.spaces.keys():
            raise InputError(
                f"{self.location}: {min(clash)!r} is an input, so it takes a space such as fixed(…)"
            )
        return dataclasses.replace(
            self, spaces={**self.spaces, **spaces}, knobs={**self.knobs, **knobs}, **fields
        )

    def broken(self, variant: Variant) -> "Claim":
        """A variant as a claim of its own, expected to be refuted."""
        pins = {"": self.pins[variant.name]} if variant.name in self.pins else {}
        return self.changed(**{**_BROKEN, "pins": pins, **variant.changes})

    def as_printed(self, id: str, statement: str, /, **changes: Any) -> "Claim":
        """The false form of this claim that a source prints, as a claim of its own. See `Variant`."""
        return self.changed(**{**_BROKEN, "id": id, **_wording(statement), **changes})


_FIELDS = {entry.name for entry in dataclasses.fields(Claim)} - {"function", "spaces", "knobs"}
_BROKEN: dict[str, Any] = {
    "expected": "refuted",
    "variants": (),
    "examples": (),
    "proof": None,
    "models_up_to": 0,
    "pins": {},
}


def claim(id: str | None = None, /, **options: Any) -> Callable[[Function], Claim]:
    """Declare a claim. Each keyword that is a space is an input of the function, which returns a relation.

    The docstring's first paragraph is the title, and the rest the statement, with LaTeX between dollars.
    The other keywords are all optional:

    - ``source``, ``assumptions``: shown with the result.
    - ``variants``: broken forms (`Variant`), each of which must be refuted.
    - ``expected="refuted"``: the claim is known to be false; ``erratum`` says where it is printed.
    - ``examples``: cases to try first, as dictionaries of inputs.
    - ``cases``: the default budget.
    - ``proof`` (a `Proof`), or ``exhaustive=True`` on a finite space: two ways to earn ``proved``.
    - ``oracle="conic"``: a side comes from a conic solver, which is good to about six digits.
    - ``models_up_to``: the most states of a user's model that can stand in for the input ``mdp``.
    """
    if callable(id):
        raise InputError("claim needs its inputs, as in @tc.claim(mdp=spaces.mdps())")
    spaces = {name: options.pop(name) for name, value in list(options.items()) if isinstance(value, Space)}
    if isinstance(options.get("assumptions"), str):
        options["assumptions"] = [options["assumptions"]]

    def declare(function: Function) -> Claim:
        for name in options.keys() - _FIELDS:
            code = function.__code__
            raise InputError(
                f"{shown(code.co_filename)}:{code.co_firstlineno}: {name} must be a space, such as "
                f"spaces.mdps() or spaces.reals(0, 1), not {options[name]!r}"
            )
        name = id or function.__name__
        wording = _wording(function.__doc__ or name.replace("_", " "))
        return Claim(**{"function": function, "spaces": spaces, "id": name, **wording, **options})

    return declare


def experiment(id: str | None = None, /, **options: Any) -> Callable[[Function], Claim]:
    """Declare a rate or a lower bound: a function of a `Run` that returns `Findings`.

    The options are those of `claim`. A variant with ``theory={exponent's name: value}`` judges the same
    measurements against another exponent.
    """
    return claim(id, experimental=True, **options)


def shown(file: str) -> str:
    """A source file's path for a result: from the package or the working folder, where it is inside one."""
    path, package = Path(file), Path(__file__).parents[1]
    if path.is_relative_to(package):
        return path.relative_to(package.parent).as_posix()
    return str(path.relative_to(Path.cwd())) if path.is_relative_to(Path.cwd()) else file


def _wording(text: str) -> dict[str, str]:
    title, _, statement = inspect.cleandoc(text).partition("\n\n")
    return {"title": " ".join(title.split()), "statement": " ".join(statement.split())}
