"""The check of ``--plot FILE``, made before a command's work starts."""

import os
from pathlib import Path

from symgeom.cli._output import check_outputs
from symgeom.errors import InputError, require

_SUFFIXES = (".png", ".pdf", ".svg", ".jpg", ".jpeg", ".eps", ".tif", ".tiff", ".webp")


def check_picture(path: str) -> None:
    """Refuse a picture that could not be written."""
    if Path(path).suffix.lower() not in _SUFFIXES:
        raise InputError(f"the name of the plot must end in one of {', '.join(_SUFFIXES)}.")
    check_outputs(os.devnull, path)
    require("matplotlib", "app")
