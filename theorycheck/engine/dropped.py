"""Noticing a relation that is written like an ``assert``, and so would never be checked."""

import dis
import itertools
from types import CodeType, FrameType

_known: dict[int, tuple[CodeType, dict[int, str]]] = {}  # by id, as hashing code costs more than a claim does
_MOST_KNOWN = 4096


def is_dropped(caller: FrameType | None) -> bool:
    """Whether the value of the call that a frame is making will be thrown away."""
    while caller is not None:
        code = caller.f_code
        if id(code) not in _known:
            if len(_known) >= _MOST_KNOWN:
                _known.clear()
            _known[id(code)] = code, _fates(code)
        fate = _known[id(code)][1].get(caller.f_lasti)
        if fate != "returned":
            return fate == "dropped"
        caller = caller.f_back
    return False


def _fates(code: CodeType) -> dict[int, str]:
    """By a frame's offset during a call, whether the value is ``dropped`` or ``returned`` at once."""
    steps = list(dis.get_instructions(code))
    read = {step.argval for step in steps if "LOAD_FAST" in step.opname}
    read |= {name for names in read if isinstance(names, tuple) for name in names}
    fates: dict[int, str] = {}
    for call, after in itertools.pairwise(steps):
        unread = after.opname == "STORE_FAST" and after.argval not in read and "locals" not in code.co_names
        if call.opname.startswith("CALL") and (unread or after.opname in ("POP_TOP", "RETURN_VALUE")):
            fate = "returned" if after.opname == "RETURN_VALUE" else "dropped"
            fates |= dict.fromkeys(range(call.offset, after.offset, 2), fate)
    return fates
