import errno
import os
import secrets
import stat
from pathlib import Path


def write_text(path: Path, text: str) -> None:
    """Writes by rename, as the command does. A file keeps its permissions. A read-only or binary one is refused."""
    target = path.resolve()
    mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
    if mode is not None:
        if not mode & 0o222 or not os.access(target, os.W_OK):
            raise PermissionError(errno.EACCES, "it is read-only", str(path))
        with target.open("rb") as old:
            if b"\0" in old.read(2**16):
                raise FileExistsError(errno.EEXIST, "it is a model, or another file that is not text", str(path))
    unfinished = target.with_name(f".{secrets.token_hex(4)}.unfinished")
    try:
        unfinished.touch(0o666 if mode is None else 0o600, exist_ok=False)
        unfinished.write_text(text, encoding="utf-8")
        if mode is not None:
            unfinished.chmod(mode)
        unfinished.replace(target)
    finally:
        unfinished.unlink(missing_ok=True)
