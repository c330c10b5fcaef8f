"""``theorycheck explain``."""

from typing import Annotated

import typer


def explain(id: Annotated[str, typer.Argument(metavar="ID", help="A claim's id.")]) -> None:
    """Show a claim's statement and assumptions."""
    from theorycheck.claims import catalogue
    from theorycheck.report.terminal import statement

    for claim in catalogue(id):
        typer.echo("\n".join(statement(claim.title, claim.statement, claim.assumptions, claim.source)))
