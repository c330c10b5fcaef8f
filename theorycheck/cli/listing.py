"""``theorycheck list``: what is in the catalogue."""

import json
from typing import Annotated

import typer

from theorycheck.cli.verify import Patterns


def list_claims(
    patterns: Patterns = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the full declarations as JSON.")] = False,
) -> None:
    """List the claims of the catalogue."""
    from theorycheck.claims import catalogue
    from theorycheck.engine.run import declared

    claims = catalogue(*patterns or ())
    if as_json:
        rows = [
            declared(claim) | {"variants": [variant.name for variant in claim.variants]} for claim in claims
        ]
        print(json.dumps([{key: row[key] for key in row if key != "file"} for row in rows], indent=1))
        return
    width = max(len(claim.id) for claim in claims)
    for claim in claims:
        print(f"{claim.id:{width}}  {claim.title}")
