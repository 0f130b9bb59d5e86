"""Checks on the files that a command will write, made before its work starts."""

from pathlib import Path

from symgeom.errors import InputError


def check_outputs(source: str, *outputs: str | None) -> None:
    """Refuse an output that has no folder, or that would replace the input or another output."""
    taken = [Path(source)]
    for path in map(Path, filter(None, outputs)):
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(f"{path} cannot be written. Name a file in a folder that exists.")
        for other in taken:
            both_exist = path.exists() and other.exists()
            if path.samefile(other) if both_exist else path.resolve() == other.resolve():
                raise InputError(f"writing {path} would replace {other}. Choose another name.")
        taken.append(path)
