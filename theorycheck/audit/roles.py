"""An audit, declared by the spaces of its inputs and by a reference that gives the right answer."""

import copy
import dataclasses
import inspect
import math
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from theorycheck.audit import running, sampling
from theorycheck.audit.findings import Call, Draw, Finding, Inputs, Random, Trial, misconduct, trial_at
from theorycheck.audit.leniency import Leniency
from theorycheck.audit.outputs import Outputs
from theorycheck.audit.reference import PRECISIONS, Reference, Unanswered
from theorycheck.audit.settings import COMMON_OPTIONS, Settings, choice, refuse_unknown
from theorycheck.audit.subject import Function
from theorycheck.audit.worker import arrays_in
from theorycheck.engine.results import Result
from theorycheck.errors import InputError
from theorycheck.spaces.domain import Domain
from theorycheck.spaces.space import Space
from theorycheck.validation import Array

Mistakes = Callable[[Inputs], Iterable[tuple[str, Inputs]]]

_EPSILONS = {"float64": 1e-9, "float32": 1e-6}  # well above the last digit of a number near 1


@dataclass(frozen=True)
class Declaration:
    """The options of a role that are not settings of a run. `Role` explains those that are public.

    ``draw(rng)`` yields the cases in place of the spaces, for a role whose spaces are unfair in their
    corners. ``parameters`` names the subject's arguments, if `Role.arguments` makes them from the inputs.
    """

    statement: str = "returns what the reference does, within ε"
    returns: str | Sequence[str] = ()
    precision: str = "float64"
    rounding: Callable[[Inputs, Array], float] | None = None
    hard_cases: Sequence[Inputs] | Callable[[Random], Iterable[Inputs]] = ()
    mistakes: Mistakes = lambda _: ()
    draw: Draw | None = None
    parameters: Sequence[str] = ()


class Role:
    """An audit: ``role(fn)`` calls ``fn`` on cases from the spaces, and compares it with the reference.

    >>> import numpy as np
    >>> from theorycheck import audit, spaces
    >>> def discounted(rewards, gamma):
    ...     return sum(gamma**t * r for t, r in enumerate(rewards))
    >>> total = audit.Role(
    ...     "total", discounted, rewards=spaces.arrays("T", T=(1, 8)), gamma=spaces.discounts()
    ... )
    >>> total(lambda rewards, gamma: np.polyval(rewards[::-1], gamma)).verdict
    'held'
    >>> result = total(lambda rewards, gamma: np.polyval(rewards, gamma))
    >>> result.verdict, result.certified, len(result.counterexample["rewards"])
    ('refuted', True, 2)

    Args:
        name: What the job is called, such as ``"gae"``.
        reference: A function of the inputs, by name. It returns a number or an array of any shape, or a
            tuple of them for several outputs, and may call `tc.assume` to skip a case. The subject takes
            the same arguments, and returns the same shapes.
        **keywords: Each keyword whose value is a space is an input, whatever its name. The rest are the
            options below, or defaults for those of a call.

    Options:
        statement: What the subject does, in words that follow its name.
        returns: A name for each output.
        hard_cases: Cases to try first, each a dictionary of inputs inside the spaces; or a function of a
            NumPy generator that yields them.
        mistakes: ``mistakes(inputs)`` yields pairs: a likely mistake in words, and the inputs to which a
            function with that mistake gives the right answer.
        rounding: ``rounding(inputs, expected)`` is the absolute error that floating point excuses. By
            default that is measured on the reference.
    """

    adapter: Function | None = None
    """Stands between the audit and the subject, as an environment does. The answers are then random."""

    converter: Function | None = None
    """Stands there too, but only turns the arguments into the subject's kind of array."""

    has_slow_reference = False
    """Whether the reference's own time counts against the time for simplifying a failure."""

    def __init__(self, name: str, reference: Function | Outputs, /, **keywords: Any) -> None:
        if not isinstance(name, str) or not name.replace("-", "_").isidentifier():
            raise InputError(f"a role's first argument is its name, one word such as 'gae', not {name!r}")
        self.name = name.replace("-", "_")
        self.spaces = {key: value for key, value in keywords.items() if isinstance(value, Space)}
        self.keywords: Mapping[str, Any] = {}
        self._given, self._options = reference, {k: v for k, v in keywords.items() if k not in self.spaces}
        inputs = tuple(self.spaces) if isinstance(reference, Outputs) else self._inputs_of(reference)
        self._configure()
        self.parameters = tuple(self.declared.parameters) or inputs
        # For the test to keep: the role as its author has it, and the modules in which to look for its name.
        callers = [frame for frame, _ in traceback.walk_stack(sys._getframe(1))]
        modules = [frame for frame in callers if frame.f_code.co_name == "<module>"]
        self.origin, self.homes = self, [frame.f_globals for frame in (callers[0], *modules[:1])]

    def __call__(self, fn: Function, /, **options: Any) -> Result:
        """Audit ``fn``, which takes the arguments of the reference.

        Args:
            fn: The function under audit.
            **options: ``epsilon`` and ``relative``, the error that it promises; ``precision``, "float64" or
                "float32"; ``cases`` or ``seconds``, ``seed``, ``timeout``, ``isolate`` and ``only``, as for
                every audit. The name of a size, of the discount or of an input narrows its range, as in
                ``T=(1, 4)``.
        """
        options = {key: value for key, value in options.items() if value is not None}
        settable = [*COMMON_OPTIONS, "precision"]
        refuse_unknown(options, [*settable, *(sampling.narrowable(self.domain) if self.domain else ())])
        role = copy.copy(self)
        role._options = self._options | {key: options[key] for key in settable if key in options}
        if self.domain and (ranges := {key: value for key, value in options.items() if key not in settable}):
            role.spaces = sampling.narrowed(self.domain, ranges)
        role._configure()
        return role.run(fn, role.settings, options)

    def __repr__(self) -> str:
        return f"<audit {self.name}: fn({', '.join(self.parameters)})>"

    def run(self, fn: Function, settings: Settings, keywords: Mapping[str, Any]) -> Result:
        """Audit ``fn`` under validated settings. ``keywords`` are the caller's, for the test to paste."""
        role = copy.copy(self)
        role.settings, role.keywords = settings, keywords
        return running.run(role, fn)

    def trials(self, rng: Random) -> Iterator[Trial]:
        """The cases of one run, in order."""
        hard = self.declared.hard_cases
        yield from (self.given(inputs, "hard_cases") for inputs in (hard(rng) if callable(hard) else hard))
        if self.declared.draw is not None:
            yield from self.declared.draw(rng)
        elif self.domain is not None:
            for point in sampling.points(self.domain, self.settings.cases, rng):
                yield trial_at(point)

    def given(self, inputs: Inputs, option: str) -> Trial:
        """A case that the user wrote down in ``option``, in the form of the role's own."""
        if not isinstance(inputs, Mapping) or inputs.keys() != self.spaces.keys():
            found = list(inputs) if isinstance(inputs, Mapping) else type(inputs).__name__
            raise InputError(f"each case in `{option}` needs the inputs {list(self.spaces)}, not {found}")
        if self.domain is None:
            return Trial(
                {name: np.asarray(x) if isinstance(x, list | tuple) else x for name, x in inputs.items()}
            )
        try:
            point = self.domain.point(inputs)
        except InputError as error:
            raise InputError(f"a case in `{option}` is not in the spaces of {self.name}: {error}") from None
        return trial_at(point)

    def settled(self, trial: Trial) -> Trial:
        """A case from the spaces, after any change that makes its inputs agree with one another."""
        return trial

    def examine(self, trial: Trial, call: Call) -> Finding:
        """Call the subject on a case, and judge what it does."""
        if trial.refusal is not None:
            return trial.refusal
        try:
            grade = self.reference.grader(trial, self.settings)
        except Unanswered as unanswered:
            return unanswered.finding
        outcome = call(self.arguments(trial.inputs))
        return misconduct(outcome, self.parameters) or grade(outcome.answer)

    def could_fail(self, trial: Trial, finding: Finding) -> bool:
        """Whether some well-formed answer would have failed a case that the subject passed."""
        return True

    def arguments(self, inputs: Inputs) -> dict[str, Any]:
        """The subject's arguments by name, in order."""
        return {name: inputs[name] for name in self.parameters}

    def shapes(self, inputs: Inputs) -> list[tuple[int, ...]]:
        """The shapes of the arrays that set the size of a case."""
        return [array.shape for array in arrays_in(inputs)]

    def entries(self, inputs: Inputs) -> int:
        return sum(map(math.prod, self.shapes(inputs)))

    def sweeps(self, trial: Trial) -> float:
        """How many passes over a case an honest subject may need."""
        if trial.point is None or not trial.point.layout.domain.has_gamma:
            return 1
        # Ten times those of value iteration, since a pass may be dear here: a game needs an LP in each state.
        return 300 / (1 - float(trial.point.x[0]))

    def measures(self, trial: Trial) -> Iterator[tuple[str, Any]]:
        """The sizes and numbers whose ranges make up the domain of an audit that held."""
        if trial.point is not None:
            yield from trial.point.layout.sizes.items()
            if trial.point.layout.domain.has_gamma:
                yield "γ", trial.point.x[0]
            return
        for name, value in trial.inputs.items():
            if np.asarray(value).dtype.kind in "iuf" and np.size(value):
                if np.ndim(value):
                    yield f"entries in {name}", np.size(value)
                yield name, value

    def leniency(self) -> Leniency:
        """A new account of the cases that one run leaves unjudged."""
        return Leniency(self.settings)

    def mistakes(self, inputs: Inputs, finding: Finding) -> Iterable[tuple[str, Inputs]]:
        """Likely mistakes, each with the inputs to which the answer would then be right."""
        return self.declared.mistakes(inputs)

    def diagnoses(self, inputs: Inputs, finding: Finding) -> Iterable[str]:
        """What the role can tell of a failure by other means than `mistakes`."""
        return ()

    def reliefs(self, inputs: Inputs) -> Iterable[tuple[str, Inputs]]:
        """Likely causes of a hang, each with inputs that lack it."""
        return ()

    def is_telling(self, inputs: Inputs) -> bool:
        """Whether a case is large enough that a wrong cause is unlikely to fit it by chance."""
        return self.entries(inputs) > 4

    def _inputs_of(self, reference: Function) -> tuple[str, ...]:
        """The names of the inputs, in the order in which the reference takes them."""
        if not callable(reference):
            raise InputError(
                f"the reference of {self.name} must be a function, not {type(reference).__name__}"
            )
        if not self.spaces:
            raise InputError(f"{self.name} has no inputs; give each a space, as in x=spaces.reals(0, 1)")
        try:
            signature = inspect.signature(reference)
            signature.bind(**self.spaces)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"the reference of {self.name} must take one argument for each space, by name "
                f"({', '.join(self.spaces)}): {error}"
            ) from None
        return tuple(
            name for name in dict.fromkeys([*signature.parameters, *self.spaces]) if name in self.spaces
        )

    def _configure(self) -> None:
        """Validate the options, and derive the rest from them."""
        own = [field.name for field in dataclasses.fields(Declaration)]
        refuse_unknown(self._options, [*own, *COMMON_OPTIONS])
        self.declared = declared = Declaration(**{k: v for k, v in self._options.items() if k in own})
        precision = choice(declared.precision, "precision", list(PRECISIONS))
        labels = [declared.returns] if isinstance(declared.returns, str) else declared.returns
        if not isinstance(labels, list | tuple) or len({x for x in labels if isinstance(x, str)}) < len(
            labels
        ):
            raise InputError(f"returns must give each output a name of its own, not {labels!r}")
        for option in ("rounding", "mistakes"):
            if option in self._options and not callable(self._options[option]):
                raise InputError(f"{option} must be a function, not {self._options[option]!r}")
        common = {key: value for key, value in self._options.items() if key not in own}
        self.settings = Settings.of(common, epsilon=_EPSILONS[precision])
        self.domain = Domain(self.spaces) if declared.draw is None else None
        self.reference: Reference | Outputs = (
            self._given
            if isinstance(self._given, Outputs)
            else Reference(self._given, labels, precision, declared.rounding)
        )
