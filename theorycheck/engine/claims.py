"""Declaring a claim: its function, its inputs, its statement and its broken variants."""

import dataclasses
import difflib
import functools
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType
from typing import Any, Literal, Self

from theorycheck.errors import InputError
from theorycheck.spaces.domain import Domain
from theorycheck.spaces.space import Space
from theorycheck.validation import as_count

Function = Callable[..., Any]


class Variant:
    """A broken form of a claim, which passes only by being refuted. It shows that the check can fail.

    ``changes`` are those of `Claim.changed`: a space in place of an input's, which drops an assumption, or
    a value for a keyword of the claim's function.
    """

    def __init__(self, name: str, /, **changes: Any) -> None:
        if not isinstance(name, str) or not name:
            raise InputError(f'a variant starts with its name, as in Variant("half", c=0.5), not {name!r}')
        self.name, self.changes = name, changes

    def __repr__(self) -> str:
        return f"<variant {self.name}>"


@dataclass(frozen=True)
class Proof:
    """A function that returns relations between sympy expressions, and what they cover.

    The function is given those keywords of the claim that it names.
    """

    scope: str
    function: Function

    def __post_init__(self) -> None:
        if not isinstance(self.scope, str) or not callable(self.function):
            raise InputError('a proof is its scope and then a function, as in Proof("all reals", function)')


@dataclass(frozen=True)
class Erratum:
    """A place where a source is wrong or incomplete as printed.

    A wrong formula or a missing assumption is an error. The other kinds are harmless slips.
    """

    tag: str
    kind: Literal["wrong formula", "missing assumption", "typo", "ambiguous"]
    note: str


@dataclass(frozen=True)
class Run:
    """What an experiment is told: its seed, and whether it may take ten times as long."""

    seed: int
    thorough: bool


@dataclass(eq=False, kw_only=True, repr=False)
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
    remark: str = ""
    notation: Mapping[str, str] = field(default_factory=dict)
    variants: Sequence[Variant] = ()
    examples: Sequence[Mapping[str, Any]] = ()
    cases: int | None = None
    proof: Proof | None = None
    exhaustive: bool = False
    provable: bool = False
    oracle: Literal["exact", "conic"] = "exact"
    models_up_to: int = 0
    actions_up_to: int = 0
    experimental: bool = False
    theory: Mapping[str, float] = field(default_factory=dict)
    knobs: Mapping[str, Any] = field(default_factory=dict)
    pins: Mapping[str, Any] = field(default_factory=dict)
    pytestmark: list[Any] | None = None
    """Where pytest keeps the marks written above the claim. It starts with those written below."""

    def __post_init__(self) -> None:
        if self.pytestmark is None:
            self.pytestmark = getattr(self.function, "pytestmark", [])
        try:
            self._check_options()
            self._check_inputs()
        except InputError as error:
            raise InputError(f"{self.location}: claim {self.id}: {error}") from None

    def __setattr__(self, name: str, value: Any) -> None:
        """An option is set once. A frozen dataclass would also refuse pytest's marks."""
        if name in vars(self) and name != "pytestmark":
            raise dataclasses.FrozenInstanceError(f"a claim's {name} is fixed; claim.changed(…) makes a copy")
        super().__setattr__(name, value)

    def _check_options(self) -> None:
        for name, (kind, wanted) in _LISTS.items():
            value = getattr(self, name)
            items = [value] if isinstance(value, kind) else value
            if not isinstance(items, Iterable) or isinstance(items, str | Mapping):
                raise InputError(f"{name} must be a list of {wanted}, not {value!r}")
            vars(self)[name] = items = tuple(items)
            for item in items:
                if not isinstance(item, kind):
                    raise InputError(f"{name} must be a list of {wanted}, but it holds {item!r}")
        for name, (kinds, wanted) in _SINGLES.items():
            if not isinstance(getattr(self, name), kinds):
                raise InputError(f"{name} must be {wanted}, not {getattr(self, name)!r}")
        if self.expected not in (None, "refuted") or self.oracle not in ("exact", "conic"):
            raise InputError('expected can only be "refuted", and oracle only "exact" or "conic"')
        for name in ("models_up_to", "actions_up_to"):
            vars(self)[name] = as_count(getattr(self, name), name)
        if self.cases is not None:
            vars(self)["cases"] = as_count(self.cases, "cases", 1)
        if not all(isinstance(text, str) for pair in self.notation.items() for text in pair):
            raise InputError('notation maps text to text, as in {"bits": "$\\\\log_2 A$"}')
        if len({variant.name for variant in self.variants}) < len(self.variants):
            raise InputError("two variants have the same name")

    def _check_inputs(self) -> None:
        for name, space in self.spaces.items():
            if not isinstance(space, Space):
                raise InputError(_not_a_space(name, space))
        self._check_taken([*self.spaces, *self.knobs])
        for variant in self.variants:
            self._check_taken(name for name in variant.changes if name not in _OPTIONS)
        for name, p in self.parameters.items():
            if p.default is p.empty and name not in self.spaces and name not in self.knobs:
                raise InputError(f"the input {name!r} has no space; add {name}=spaces.… to the decorator")
        if self.domain.count() > 1e6 and self.exhaustive:
            raise InputError("exhaustive needs integers, choices or sizes, with at most a million cases")

    def _check_taken(self, names: Iterable[str]) -> None:
        if any(p.kind is p.VAR_KEYWORD for p in inspect.signature(self.function).parameters.values()):
            return
        for name in names:
            if name not in self.parameters:
                taken = ", ".join(self.parameters) or "none"
                raise InputError(f"unknown input {name!r}; the function takes {taken}")

    def __call__(self, /, *args: Any, **inputs: Any) -> Any:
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
    def __name__(self) -> str:
        """pytest takes anything with no name, or a lambda's, for a mark's argument and not its target."""
        return self.id.replace("<lambda>", "lambda")

    @property
    def code(self) -> CodeType:
        return code_of(self.function)

    @property
    def location(self) -> str:
        return location(self.function)

    @property
    def is_method(self) -> bool:
        """Whether the function is written in a class and still needs its ``self``."""
        first = next(iter(inspect.signature(self.function).parameters), None)
        return first == "self" and "self" not in self.spaces

    @functools.cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        """The inputs and keywords that the function names."""
        named = list(inspect.signature(self.function).parameters.values())
        for supplied in (self.is_method, self.experimental):  # self, and an experiment's Run
            if supplied:
                named = named[1:]
        return {p.name: p for p in named if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}

    @property
    def keywords(self) -> dict[str, Any]:
        """The value of each keyword of the function, defaults included."""
        defaults = {name: p.default for name, p in self.parameters.items() if name not in self.spaces}
        return {**defaults, **self.knobs}

    def bound_to(self, instance: object) -> Self:
        """The claim with ``instance`` as its function's ``self``, if it takes one."""
        if not self.is_method:
            return self
        return dataclasses.replace(self, function=functools.partial(self.function, instance))

    def changed(self, /, **changes: Any) -> Self:
        """This claim with other spaces for its inputs, or other values for its function's keywords.

        A name that the function does not take may be an option of `claim`, such as ``cases``. Where it
        takes the name, the function gets the value, and `with_options` reaches the option.
        A `Proof` is dropped unless every change is to a keyword that it takes too.
        """
        return self._changed(changes, {})

    def with_options(self, /, **options: Any) -> Self:
        """This claim with other options of `claim`, whatever its function's keywords are called."""
        if unknown := options.keys() - _OPTIONS:
            raise InputError(f"{self.location}: a claim has no option {min(unknown)!r}")
        return self._changed({}, options)

    def broken(self, variant: Variant) -> Self:
        """A variant as a claim of its own, expected to be refuted."""
        pins = {"": self.pins[variant.name]} if variant.name in self.pins else {}
        return self._changed(variant.changes, {**_BROKEN, "pins": pins})

    def as_printed(self, id: str, statement: str, /, **changes: Any) -> Self:
        """The false form of this claim that a source prints, as a claim of its own. See `changed`."""
        return self._changed(changes, {**_BROKEN, "id": id, **_wording(statement)})

    def _changed(self, changes: Mapping[str, Any], options: Mapping[str, Any]) -> Self:
        spaces, knobs, options = {}, {}, dict(options)
        for name, value in changes.items():
            if isinstance(value, Space):
                spaces[name] = value
            elif name in self.spaces:
                raise InputError(
                    f"{self.location}: {name!r} is an input, so it takes a space such as fixed(…)"
                )
            elif name in _OPTIONS and name not in self.parameters:
                options[name] = value
            else:
                knobs[name] = value
        if self.proof and (spaces or knobs.keys() - inspect.signature(self.proof.function).parameters.keys()):
            options.setdefault("proof", None)
        if knobs:  # a side may no longer be what its notation says
            options.setdefault("notation", {k: v for k, v in self.notation.items() if k in self.spaces})
        kept = {name: value for name, value in self.knobs.items() if name not in spaces}
        # The copy has no marks: an xfail or a skip was meant for the original.
        return dataclasses.replace(
            self, spaces={**self.spaces, **spaces}, knobs=kept | knobs, pytestmark=[], **options
        )


_OPTIONS = {entry.name for entry in dataclasses.fields(Claim)} - {"function", "spaces", "knobs", "pytestmark"}
_LISTS: dict[str, tuple[type, str]] = {
    "assumptions": (str, "texts"),
    "variants": (Variant, "tc.Variant(…)"),
    "examples": (Mapping, "dictionaries of inputs"),
}
_SINGLES: dict[str, tuple[Any, str]] = {
    **dict.fromkeys(["id", "title", "statement", "source", "remark"], (str, "text")),
    **dict.fromkeys(["exhaustive", "provable", "experimental"], (bool, "True or False")),
    **dict.fromkeys(["spaces", "theory", "pins", "notation"], (Mapping, "a dictionary")),
    "erratum": (Erratum | None, "a tc.Erratum(…)"),
    "proof": (Proof | None, "a tc.Proof(scope, function)"),
}
_BROKEN: dict[str, Any] = {
    "expected": "refuted",
    "remark": "",
    "variants": (),
    "examples": (),
    "proof": None,
    "provable": False,
    "models_up_to": 0,
    "pins": {},
}


def claim(id: str | None = None, /, **options: Any) -> Callable[[Function], Claim]:
    """Declare a claim. Each keyword that is a space is an input of the function, which returns a relation.

    The docstring's first paragraph is the title, and the rest the statement, with LaTeX between dollars.

    Args:
        id: Its name in reports. By default the function's.
        options: A space for each input, and any of those below.

    - ``source``, ``assumptions``: shown with the result.
    - ``remark``: shown too, for what a reader of a true claim should know, such as how its source is read.
    - ``notation``: what the statement calls an input, or a side as the code writes it, for showing a case.
    - ``variants``: broken forms (`Variant`), each of which must be refuted.
    - ``expected="refuted"``: the claim is known to be false; ``erratum`` says where it is printed.
    - ``examples``: cases to try first, as dictionaries of inputs.
    - ``cases``: the default budget.
    - ``provable=True``: the claim must be proved, and the prover gets all the steps that `prove` has.
    - ``exhaustive=True``: the claim must be proved by checking each case of a finite space exactly.
    - ``proof``: a `Proof` in sympy, which is shown as a note.
    - ``oracle="conic"``: a side comes from a conic solver, which is good to about six digits.
    - ``models_up_to``, ``actions_up_to``: the most states and actions of a model given with ``--mdp``,
      where the claim is meant for larger models than its spaces search.

    >>> import theorycheck as tc
    >>> @tc.claim(mdp=tc.spaces.mdps(), pi=tc.spaces.policies())
    ... def optimal(mdp, pi):
    ...     return tc.le(tc.evaluate(mdp, pi).V, tc.solve(mdp).V)
    >>> tc.check(optimal, cases=200).ok
    True
    """
    if callable(id):
        raise InputError("claim needs its inputs, as in @tc.claim(mdp=spaces.mdps())")
    spaces = {name: options.pop(name) for name, value in list(options.items()) if isinstance(value, Space)}

    def declare(function: Function) -> Claim:
        if not callable(function) or isinstance(function, Claim):
            raise InputError(f"@tc.claim(…) goes above a function, not {function!r}")
        if unknown := options.keys() - _OPTIONS:
            name = min(unknown)
            near = difflib.get_close_matches(name, _OPTIONS, 1, 0.8)
            hint = f"; did you mean the option {near[0]}?" if near else ""
            raise InputError(f"{location(function)}: {_not_a_space(name, options[name])}{hint}")
        return Claim(**{"function": function, "spaces": spaces, **described(function, id), **options})

    return declare


def experiment(id: str | None = None, /, **options: Any) -> Callable[[Function], Claim]:
    """Declare a rate or a lower bound: a function of a `Run` that returns `Findings`.

    Args:
        id: Its name in reports. By default the function's.
        options: Those of `claim`. A variant with ``theory={exponent's name: value}`` judges the same
            measurements against another exponent.
    """
    return claim(id, experimental=True, **options)


def shown(file: str) -> str:
    """A source file's path for a result: from the package or the working folder, where it is inside one."""
    path, package = Path(file), Path(__file__).parents[1]
    if path.is_relative_to(package):
        return path.relative_to(package.parent).as_posix()
    return str(path.relative_to(Path.cwd())) if path.is_relative_to(Path.cwd()) else file


def code_of(function: Any) -> CodeType:
    """The code that the user wrote, under any decorators and partial applications."""
    function = inspect.unwrap(function)
    if isinstance(function, functools.partial):
        return code_of(function.func)
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    if code is None:
        raise InputError(f"a claim is a function written in Python, not {function!r}")
    return code


def location(function: Function) -> str:
    """The file and line where a function is defined."""
    code = code_of(function)
    return f"{shown(code.co_filename)}:{code.co_firstlineno}"


def described(function: Function, id: str | None) -> dict[str, str]:
    """A claim's id, title and statement, from its function's name and docstring."""
    name = id or getattr(function, "__name__", None) or code_of(function).co_name
    text = function.__doc__ if inspect.isroutine(inspect.unwrap(function)) else None
    return {"id": name, **_wording(text or str(name).replace("_", " "))}


def _not_a_space(name: str, value: object) -> str:
    return f"{name} must be a space, such as spaces.mdps() or spaces.reals(0, 1), not {value!r}"


def _wording(text: str) -> dict[str, str]:
    title, _, statement = inspect.cleandoc(text).partition("\n\n")
    return {"title": " ".join(title.split()), "statement": " ".join(statement.split())}
