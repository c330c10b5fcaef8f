"""Stand-ins for the results that a run did not reach."""

from theorycheck.engine.results import Result


def untried(parent: Result, variant: str) -> Result:
    """The result of a broken variant that was never run."""
    return Result(
        id=parent.id,
        name=variant,
        verdict="inconclusive",
        expected="refuted",
        reason="It was not tried, as the claim's check was stopped.",
        file=parent.file,
        seed=parent.seed,
    )
