"""Noticing a relation that is written like an ``assert``, and so would never be checked.

This reads from the bytecode whether a call's value is thrown away. It cannot see a relation that is kept on
the way, as ``out.extend(map(tc.le, a, b))`` keeps them, so the caller also looks at what the claim returns.
"""

import dis
from types import CodeType, FrameType, TracebackType

_known: dict[int, tuple[CodeType, dict[int, str]]] = {}  # by id, as hashing code costs more than a claim does
_MOST_KNOWN = 4096

_GOTO = {"JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT"}
_ENDS = {"RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE"}
_IDLE = {"NOP", "EXTENDED_ARG", "NOT_TAKEN"}
_LOOP_ENDS = {"END_FOR", "POP_TOP", "POP_ITER", "STORE_FAST"}  # what clears up after a comprehension


def where_dropped(caller: FrameType | None) -> TracebackType | None:
    """The line that throws away the value of the call that a frame is making, if one does."""
    while caller is not None:
        code = caller.f_code
        if id(code) not in _known:
            if len(_known) >= _MOST_KNOWN:
                _known.clear()
            _known[id(code)] = code, _Flow(code).fates()
        fate = _known[id(code)][1].get(caller.f_lasti)
        if fate == "dropped":
            return TracebackType(None, caller, caller.f_lasti, caller.f_lineno)
        if fate != "returned":
            return None
        caller = caller.f_back
    return None


class _Flow:
    """Follows values through the instructions of one function."""

    def __init__(self, code: CodeType) -> None:
        self.steps = list(dis.get_instructions(code))
        self.index = {step.offset: i for i, step in enumerate(self.steps)}
        entries = dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
        self.handlers = [self.index[entry.target] for entry in entries]
        self.inspects = "locals" in code.co_names

    def fates(self) -> dict[int, str]:
        """By a frame's offset during a call, whether the value is ``dropped``, ``returned`` or ``kept``."""
        fates: dict[int, str] = {}
        for i, call in enumerate(self.steps):
            if call.opname.startswith("CALL"):
                fates |= dict.fromkeys(range(call.offset, self.steps[i + 1].offset, 2), self._fate(i + 1))
        return fates

    def _fate(self, i: int) -> str:
        """What becomes of the value on top of the stack at instruction ``i``, or of a list that takes it."""
        above = 0  # how many entries of the stack lie on it
        for _ in self.steps:
            step = self.steps[i]
            name, i = step.opname, i + 1
            if name in _GOTO:
                i = self.index[step.argval]
            elif name == "FOR_ITER" and above:
                i, above = self.index[step.argval], above + dis.stack_effect(step.opcode, step.arg, jump=True)
            elif name in _LOOP_ENDS and above:
                above += dis.stack_effect(step.opcode, step.arg)
            elif name == "SWAP":
                above = {0: step.argval - 1, step.argval - 1: 0}.get(above, above)
            elif name in _IDLE or (name in ("BUILD_LIST", "BUILD_TUPLE") and step.arg and not above):
                continue
            elif above:
                break
            elif name == "LIST_APPEND":
                above = step.argval - 1
            elif name == "POP_TOP" or (name == "STORE_FAST" and not self._is_read(step.argval, i)):
                return "dropped"
            else:
                return "returned" if name == "RETURN_VALUE" else "kept"
        return "kept"

    def _is_read(self, variable: str, start: int) -> bool:
        """Whether some path from instruction ``start`` reads a variable before it is set again."""
        ahead, seen = [start, *self.handlers], set()
        while ahead:
            if (i := ahead.pop()) in seen or i >= len(self.steps):
                continue
            seen.add(i)
            step = self.steps[i]
            names = step.argval if isinstance(step.argval, tuple) else (step.argval,)
            if "LOAD_FAST" in step.opname and variable in names:
                return True
            if step.opname in _ENDS or (step.opname == "STORE_FAST" and variable in names):
                continue
            if step.opcode in dis.hasjrel:
                ahead.append(self.index[step.argval])
            if step.opname not in _GOTO:
                ahead.append(i + 1)
        return self.inspects
