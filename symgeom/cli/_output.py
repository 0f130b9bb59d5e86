"""The files that a command writes: checks made before its work starts, and where text goes."""

import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TextIO

from symgeom.errors import InputError, require
from symgeom.io.files import replacing

_PICTURES = (".png", ".pdf", ".svg", ".jpg", ".jpeg", ".eps", ".tif", ".tiff", ".webp")


def check_outputs(source: str = "", out: str | None = None, plot: str | None = None) -> None:
    """Refuse an output that cannot be written, or that would replace the input or the other one."""
    if plot is not None:
        if Path(plot).suffix.lower() not in _PICTURES:
            raise InputError(f"the name of the plot must end in one of {', '.join(_PICTURES)}.")
        require("matplotlib", "app")
    taken = [Path(source)]
    for path in (Path(name) for name in (out, plot) if name is not None and name != "-"):
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(f"{path} cannot be written. Name a file in a folder that exists.")
        for other in taken:
            both_exist = path.exists() and other.exists()
            if path.samefile(other) if both_exist else path.resolve() == other.resolve():
                raise InputError(f"writing {path} would replace {other}. Choose another name.")
        taken.append(path)


def writing(out: str) -> AbstractContextManager[TextIO]:
    """Return the file that will replace `out`, or standard output for ``-``."""
    return nullcontext(sys.stdout) if out == "-" else replacing(out)
