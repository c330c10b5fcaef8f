"""``theorycheck explain``: what a claim says, why it holds, and what breaks it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from theorycheck.cli.verify import Model
from theorycheck.errors import InputError

if TYPE_CHECKING:
    from theorycheck.engine.claims import Claim
    from theorycheck.lessons.lesson import Lesson


def explain(
    id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="A claim or a lesson. With none, list the lessons.")
    ] = None,
    mdp: Model = None,
    gamma: Annotated[
        float | None, typer.Option(metavar="G", help="The discount of the lesson's model.")
    ] = None,
    drop: Annotated[str, typer.Option(metavar="NAME", help="Drop one assumption of the proof.")] = "",
    answer: Annotated[
        str | None, typer.Option(metavar="X", help="Check your answer to the exercise.")
    ] = None,
) -> None:
    """Explain a claim, and walk through its proof with live numbers."""
    from theorycheck.lessons import LESSONS

    claim = None if id is None or any(id == lesson.name for lesson in LESSONS) else _claim(id)
    lesson = next((lesson for lesson in LESSONS if id in (lesson.name, *lesson.claims)), None)
    if lesson is None and (drop or (mdp, gamma, answer) != (None, None, None)):
        names = ", ".join(lesson.name for lesson in LESSONS)
        raise InputError(f"--mdp, --gamma, --drop and --answer need a lesson or one of its claims: {names}")
    if lesson and answer is not None:
        raise typer.Exit(_mark(lesson, answer))
    parts = [_statement(claim)] if claim else []
    if lesson:
        parts.append(_lesson(lesson, mdp, gamma, drop))
    listing = "\n".join(f"{lesson.name:16}{lesson.title}" for lesson in LESSONS)
    print("\n\n".join("\n".join(lines) for lines in parts) or listing)


def _claim(id: str) -> "Claim":
    from theorycheck.claims import catalogue

    matches = catalogue(id)
    if len(matches) > 1:
        raise InputError(f"{id!r} matches {len(matches)} claims; explain takes one, such as {matches[0].id}")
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
    yield from ("", f"  Check it: theorycheck verify {claim.id}")


def _lesson(lesson: "Lesson", file: str | None, gamma: float | None, drop: str) -> Iterator[str]:
    from theorycheck.engine.user_model import standard_form
    from theorycheck.mdp.storage import read_model
    from theorycheck.report.explanation import lesson_lines
    from theorycheck.report.terminal import wrapped

    drops = [entry.name for chain in lesson.chains for entry in chain.drops]
    if drop and drop not in drops:
        raise InputError(f"this lesson has no assumption {drop!r}; you can drop {' or '.join(drops)}")
    model, notes = next((chain.model for chain in lesson.chains if chain.model), None), []
    if model is None and (file or gamma is not None):
        raise InputError(f"the lesson {lesson.name} has its own example, and takes no --mdp or --gamma")
    if file:
        named = read_model(file, gamma)
        model, changes = standard_form(named.mdp)
        notes = [*named.notes, *changes]
    elif model and gamma is not None:
        model = model.replace(gamma=gamma)
    worked = lesson.worked(model, figure=False)
    if model:
        size = f"S = {model.S}, A = {model.A}, γ = {model.gamma:g}"
        about = f"The numbers are for {file or 'the default model'}: {size}"
        yield from (*wrapped("; ".join([about, *notes]) + "."), "")
    yield from lesson_lines(worked, drop)


def _mark(lesson: "Lesson", answer: str) -> int:
    from theorycheck.report.formulas import as_unicode
    from theorycheck.report.terminal import wrapped

    top, divided, bottom = answer.partition("/")
    try:
        given = float(top) / (float(bottom) if divided else 1)
    except (ValueError, ZeroDivisionError):
        raise InputError(f"--answer takes a number such as 0.25 or 1/4, not {answer!r}") from None
    true = lesson.exercise.answer()
    right = abs(given - true) <= lesson.exercise.tolerance * abs(true)
    print(*wrapped(f"✓ Right. {as_unicode(lesson.exercise.solution)}" if right else "✗ Not yet."), sep="\n")
    return 0 if right else 1
