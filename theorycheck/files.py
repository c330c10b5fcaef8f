"""Writing a file so that a reader sees the old contents or the new, never a part."""

import os
import tempfile
import uuid
from pathlib import Path

from theorycheck.errors import InputError


def write_atomically(path: str | os.PathLike[str], contents: str | bytes) -> None:
    """Replace ``path`` with ``contents`` in one step, creating its folder if needed."""
    target = Path(path)
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(contents.encode() if isinstance(contents, str) else contents)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {target}: {error.strerror}") from error


def check_writable(folder: Path) -> None:
    """Refuse an output folder now, rather than after the work is done."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot write in the folder {folder}: {error.strerror}") from error
