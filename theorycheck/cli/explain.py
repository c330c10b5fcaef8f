"""``theorycheck explain``: what a claim says, why it holds, and what breaks it."""

import contextlib
import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from theorycheck.cli.verify import Model, Outcome
from theorycheck.errors import InputError

if TYPE_CHECKING:
    from theorycheck.engine.claims import Claim
    from theorycheck.engine.lessons import Chain
    from theorycheck.lessons.lesson import Lesson
    from theorycheck.mdp.model import MDP

_MOST_NAMES = 24  # as many as a table has rows


class _Source(NamedTuple):
    """What the options say of the model whose numbers a proof shows."""

    file: str | None
    gamma: float | None
    outcome: str | None

    @property
    def is_given(self) -> bool:
        return self.file is not None or self.gamma is not None


def explain(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[FILE.py] [ID]",
            help="A lesson, or a claim of the catalogue or of your file. With none, list the lessons.",
        ),
    ] = None,
    mdp: Model = None,
    gamma: Annotated[float | None, typer.Option(metavar="G", help="The discount of the model.")] = None,
    drop: Annotated[str, typer.Option(metavar="NAME", help="Drop one assumption of the proof.")] = "",
    answer: Annotated[
        str | None, typer.Option(metavar="X", help="Check your answer to a lesson's exercise.")
    ] = None,
    outcome: Outcome = None,
) -> None:
    """Explain a claim, and walk through its proof with live numbers."""
    from theorycheck.engine.lessons import Chain
    from theorycheck.lessons import LESSONS
    from theorycheck.report.terminal import printable

    names = names or []
    file, patterns = (Path(names[0]), names[1:]) if names and names[0].endswith(".py") else (None, names)
    if len(patterns) > 1:
        raise InputError(f"explain takes one lesson or claim, not {len(patterns)}")
    if outcome is not None and mdp is None:
        raise InputError("--outcome goes with --mdp FILE")
    source = _Source(mdp, gamma, outcome)
    with contextlib.redirect_stdout(sys.stderr):  # what a user's code prints is no part of an explanation
        lessons = () if file else LESSONS
        named = next((lesson for lesson in lessons if [lesson.name] == patterns), None)
        claim = _claim(file, patterns) if names and not named else None
        lesson = named or next((x for x in lessons if claim and claim.id in x.claims), None)
        if lesson is None and (answer is not None or (drop and not isinstance(claim, Chain))):
            raise InputError(f"--drop and --answer need a lesson or one of its claims: {_names(LESSONS)}")
        status = 0
        if lesson and answer is not None:
            status, lines = _marked(lesson, answer)
        elif claim:
            check = shlex.join(["check", str(file), claim.id] if file else ["verify", claim.id])
            lines = [*_statement(claim), ""]
            if argument := list(_argument(claim, lesson, source, drop)):
                lines += [*argument, ""]
            lines += [f"Check the claim: theorycheck {check}"]
        elif lesson:
            lines = list(_lesson(lesson, source, drop))
        elif source.is_given:
            raise InputError(f"--mdp and --gamma need a claim or a lesson: {_names(LESSONS)}")
        else:
            lines = [f"{lesson.name:16}{lesson.title}" for lesson in LESSONS]
    print(*map(printable, lines), sep="\n")
    raise typer.Exit(status)


def _names(lessons: Iterable["Lesson"]) -> str:
    return ", ".join(lesson.name for lesson in lessons)


def _claim(file: Path | None, patterns: list[str]) -> "Claim":
    from theorycheck.cli.running import selected_in

    matches = selected_in(file, patterns, on_model=False)
    if len(matches) > 1:
        named = repr(patterns[0]) + " matches" if patterns else f"{file} has"
        raise InputError(f"{named} {len(matches)} claims; explain takes one, such as {matches[0].id}")
    return matches[0]


def _statement(claim: "Claim") -> Iterator[str]:
    """The claim, with each stored counterexample replayed for its two sides."""
    import dataclasses

    from theorycheck.engine.cases import decode
    from theorycheck.engine.results import Result
    from theorycheck.engine.run import declared, replay
    from theorycheck.report.explanation import claim_lines

    def pinned(name: str, broken: "Claim") -> Result:
        cases = [decode(broken.pins[""])] if "" in broken.pins else broken.examples
        result = replay(broken, cases[0]) if cases else None
        if result is None or result.verdict not in ("refuted", "suspect"):
            return dataclasses.replace(statement, name=name)
        return dataclasses.replace(statement, name=name, verdict=result.verdict, case=result.case)

    statement = Result(**declared(claim), verdict="inconclusive")
    own = [pinned("", claim)] if claim.expected else []
    variants = [pinned(variant.name, claim.broken(variant)) for variant in claim.variants]
    yield from claim_lines(statement, [*(result for result in own if result.case), *variants])


def _argument(claim: "Claim", lesson: "Lesson | None", source: _Source, drop: str) -> Iterator[str]:
    """One proof of a claim: its own lines, its lesson's where that says the same, or else the prover's."""
    from theorycheck.engine.lessons import Chain
    from theorycheck.engine.run import prove
    from theorycheck.engine.worked_proofs import worked_proof
    from theorycheck.report.explanation import chain_lines, proof_lines
    from theorycheck.report.terminal import wrapped

    if isinstance(claim, Chain):
        model, about = _model([claim], source, drop)
        yield from (*about, *chain_lines(claim.worked(model), drop))
        return
    is_lessons = lesson is not None and (bool(drop) or claim.id in lesson.proves)
    result = None if is_lessons or claim.experimental or claim.expected == "refuted" else prove(claim)
    if result is not None and result.verdict == "proved":
        model, about = _read(source.file, source) if source.file else (None, [])
        yield from (*wrapped(f"Proved for {result.scope}."), "", *about)
        yield from proof_lines(worked_proof(claim, model, source.gamma))
        if lesson:
            yield from ("", *wrapped(f"Lesson: {lesson.title} (theorycheck explain {lesson.name})"))
    elif lesson:
        yield from _lesson(lesson, source, drop)
    elif source.is_given:
        raise InputError(f"--mdp and --gamma need a proof or a lesson, and {claim.id} has neither")
    elif claim.exhaustive:
        yield from wrapped(f"Its proof has no steps: it checks each of its {claim.domain.count():,} cases.")
    elif result is not None:
        yield from wrapped(f"There is no proof to work through. {result.reason}")


def _lesson(lesson: "Lesson", source: _Source, drop: str) -> Iterator[str]:
    from theorycheck.report.explanation import lesson_lines

    model, about = _model(lesson.chains, source, drop)
    yield from (*about, *lesson_lines(lesson.worked(model, figure=False), drop))


def _model(chains: Sequence["Chain"], source: _Source, drop: str) -> tuple["MDP | None", list[str]]:
    """The model that the options ask some chains to use, if any, with lines that say so."""
    drops = [entry.name for chain in chains for entry in chain.drops]
    if drop and drop not in drops:
        raise InputError(f"there is no assumption {drop!r}; you can drop {' or '.join(drops) or 'none'}")
    if not source.is_given:
        return None, []
    default = next((chain.model for chain in chains if chain.model), None)
    if default is None:
        raise InputError("this proof has its own example, and takes no --mdp or --gamma")
    return _read(source.file, source) if source.file else (default.replace(gamma=source.gamma), [])


def _read(file: str, source: _Source) -> tuple["MDP", list[str]]:
    from theorycheck.engine.user_model import standard_form
    from theorycheck.mdp.storage import read_model
    from theorycheck.report.terminal import wrapped

    named = read_model(file, source.gamma, outcome=source.outcome)
    model, changes = standard_form(named.mdp)
    about = f"The numbers are for {file}: S = {model.S}, A = {model.A}, γ = {model.gamma:g}"
    keys = [*_numbering("states", named.states), *_numbering("actions", named.actions)]
    return model, [*wrapped("; ".join([about, *named.notes, *changes]) + "."), *keys, ""]


def _numbering(noun: str, names: Sequence[str]) -> Iterator[str]:
    """Which of a file's names each number in a proof stands for, unless the names are those numbers."""
    from theorycheck.report.terminal import wrapped

    if list(names) != [str(i) for i in range(len(names))]:
        pairs = [f"{i} = {name}" for i, name in enumerate(names[:_MOST_NAMES])]
        rest = f", and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
        yield from wrapped(f"Its {noun} are numbered {', '.join(pairs)}{rest}.")


def _marked(lesson: "Lesson", answer: str) -> tuple[int, list[str]]:
    """The exit status for an answer, and the reply."""
    from theorycheck.report import answers
    from theorycheck.report.formulas import as_unicode
    from theorycheck.report.terminal import wrapped

    verdict = answers.mark(answer, float(lesson.exercise.answer()))
    if verdict == "unread":
        raise InputError(f"--answer takes a number, not {answer!r}. {answers.HINT}")
    if verdict != "right":
        return 1, [answers.REPLIES[verdict]]
    return 0, wrapped(f"{answers.REPLIES[verdict]} {as_unicode(lesson.exercise.solution)}")
