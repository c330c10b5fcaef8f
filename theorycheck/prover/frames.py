"""The variables of a running function, and what the body of its ``for`` statement does to them."""

import ctypes
import dis
import sys
from types import FrameType
from typing import Any

# These keep a result on the interpreter's stack, or hand control to code that is not in the body.
_HIDDEN_STATE = ("LIST_APPEND", "SET_ADD", "MAP_ADD", "YIELD_VALUE", "DELETE_FAST", "DELETE_DEREF")


def stored_in_body(frame: FrameType) -> list[str] | None:
    """The names that a ``for`` statement assigns, if the frame is at the start of a plain one."""
    steps = [
        step
        for step in dis.get_instructions(frame.f_code)
        if step.offset >= frame.f_lasti and step.opname != "EXTENDED_ARG"
    ]
    if [step.opname for step in steps[:2]] != ["GET_ITER", "FOR_ITER"]:
        return None
    names: list[str] = []
    for step in (step for step in steps if step.offset < steps[1].argval):
        if step.opname in _HIDDEN_STATE:
            return None
        if step.opname.startswith(("STORE_FAST", "STORE_DEREF")):  # Python 3.13 joins two steps in one
            operands = step.argval if isinstance(step.argval, tuple) else (step.argval,)
            names += operands[: step.opname.count("STORE_")]
    return list(dict.fromkeys(names))


def rebind(frame: FrameType, values: dict[str, Any]) -> None:
    variables = frame.f_locals
    for name, value in values.items():
        variables[name] = value
    if sys.version_info < (3, 13):  # until then, f_locals is a copy
        ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), ctypes.c_int(0))
