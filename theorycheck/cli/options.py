"""Declaring options, and reading those that are given as text: numbers, lists and KEY=VALUE."""

import contextlib
import json
from typing import Any

import typer

from theorycheck.errors import InputError


def flag(name: str, metavar: str, help: str) -> Any:
    """An option whose default is not shown."""
    return typer.Option(name, metavar=metavar, help=help, show_default=False)


def read_pair(text: str, name: str) -> tuple[str, str]:
    """The two sides of the KEY=VALUE given to the option ``name``."""
    key, equals, value = text.partition("=")
    if not (key and equals and value):
        raise InputError(f"{name} takes KEY=VALUE, not {text!r}")
    return key, value


def read_value(text: str) -> Any:
    """A number, true or false, or else the text itself."""
    for parse in (json.loads, float):
        with contextlib.suppress(ValueError, RecursionError):
            return parse({"True": "true", "False": "false"}.get(text, text))
    return text


def read_values(text: str) -> list[Any]:
    """The values between commas."""
    return [read_value(part.strip()) for part in text.split(",")]
