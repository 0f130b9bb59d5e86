"""Compiled kernels on disk, so that a later process need not compile them again.

An entry is code that will run. It is read only if the user alone can have written it, and if its
checksum holds. Whatever else is wrong with the cache, the kernel is compiled as if there were none.
"""

import hashlib
import os
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from symgeom.errors import require

MOST_BYTES = 2**26
MOST_ENTRIES = 2**12  # each write looks at them all

_COMPILED_IN = "backends.py", "fused.py", "llvm.py", "vectormath.py", "arrays/routines.py"


def key_of(description: str) -> str:
    """Return a name for machine code, given all that decides it apart from this package."""
    return hashlib.sha256(_own_source() + description.encode()).hexdigest()


def read(key: str) -> bytes | None:
    """Return an entry, if there is a sound one."""
    with suppress(OSError, ImportError):
        if (folder := _folder()) and _is_private(folder.stat()):
            with open(path := folder / f"{key}.kernel", "rb") as file:
                content = file.read(MOST_BYTES) if _is_private(os.fstat(file.fileno())) else b""
            checksum, _, payload = content.partition(b"\n")
            if checksum == _checksum(key, payload):
                with suppress(OSError):
                    os.utime(path)
                return payload
    return None


def write(key: str, payload: bytes) -> None:
    """Store an entry, whole or not at all, and drop those that have been unused for longest."""
    with suppress(OSError, ImportError):
        if not (folder := _folder()):
            return
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if not _is_private(folder.stat()):
            return
        handle, partial = tempfile.mkstemp(".kernel", dir=folder)  # so a leftover is dropped too
        with open(handle, "wb") as file:
            file.write(_checksum(key, payload) + b"\n" + payload)
        os.replace(partial, folder / f"{key}.kernel")
        entries, total = [e for e in os.scandir(folder) if e.name.endswith(".kernel")], 0
        for k, entry in enumerate(sorted(entries, key=lambda entry: -entry.stat().st_mtime)):
            if (total := total + entry.stat().st_size) > MOST_BYTES or k >= MOST_ENTRIES:
                Path(entry).unlink(missing_ok=True)


def _folder() -> Path | None:
    place = os.environ.get("SYMGEOM_CACHE")
    if place == "off":
        return None
    place = place or require("platformdirs", "fast").user_cache_dir("symgeom", appauthor=False)
    return Path(os.path.expanduser(place), "kernels")


def _is_private(status: os.stat_result) -> bool:
    """Windows has no such modes, and guards the user's cache folder itself."""
    return sys.platform == "win32" or (status.st_uid == os.getuid() and not status.st_mode & 0o022)


def _checksum(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode() + payload).hexdigest().encode()


@cache
def _own_source() -> bytes:
    """Return the modules that write the instructions, so that a change in one changes each key."""
    return b"".join((Path(__file__).parent / name).read_bytes() for name in _COMPILED_IN)
