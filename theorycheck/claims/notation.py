"""What the statements call the claims' inputs and sides. The names are in ``names/TOPIC.toml``.

In a claim's table, a key is an input's name, or a side as `ast.unparse` writes it. Each variant that changes
a keyword has a table inside it, with a name for every side whose number it changes. That table is empty if
the variant only changes what a symbol stands for, such as the algorithm that is run, so that the names stay
true. A variant with no table shows its sides as code.
"""

import dataclasses
import functools
import tomllib
from pathlib import Path
from typing import Any

from theorycheck.engine.claims import Claim, Variant


@functools.cache
def tables() -> dict[str, dict[str, Any]]:
    """The table of each claim that has one, by id."""
    files = sorted(Path(__file__).with_name("names").glob("*.toml"))
    return {id: table for file in files for id, table in tomllib.loads(file.read_text("utf-8")).items()}


def with_notation(claim: Claim) -> Claim:
    """The claim and its variants, with their names."""
    table = tables().get(claim.id, {})
    notation = {code: name for code, name in table.items() if isinstance(name, str)} | dict(claim.notation)

    def named(variant: Variant) -> Variant:
        if variant.name not in table:
            return variant
        return Variant(variant.name, **variant.changes, notation=notation | table[variant.name])

    return dataclasses.replace(claim, notation=notation, variants=[*map(named, claim.variants)])
