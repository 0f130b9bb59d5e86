"""The ``symgeom`` command.

Each subcommand is a module with ``configure(parser)`` and ``run(args) -> int``, and the first line
of its docstring is its help. They import nothing heavy at the top, so ``--help`` answers at once.
"""

import argparse
import importlib
import io
import pkgutil
import sys
from collections.abc import Sequence

from symgeom import __version__
from symgeom.errors import SymgeomError

EXIT_ERROR, EXIT_INTERRUPTED = 2, 130


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of the command and all its subcommands."""
    parser = argparse.ArgumentParser(
        prog="symgeom", description="Derive, check, sample and fit models given by one formula."
    )
    parser.add_argument("--version", action="version", version=f"symgeom {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for found in pkgutil.iter_modules(__path__):
        if not found.name.startswith("_"):
            module = importlib.import_module(f"{__name__}.{found.name}")
            text = module.__doc__ or ""
            command = commands.add_parser(
                found.name,
                help=text.splitlines()[0],
                description=text,
                formatter_class=argparse.RawDescriptionHelpFormatter,
            )
            module.configure(command)
            command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    words = sys.argv[1:] if argv is None else argv
    args = build_parser().parse_args([_protect_formula(word) for word in words])
    try:
        return int(args.run(args))
    except BrokenPipeError:
        return 0
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except SymgeomError as error:
        cause = str(error)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}." if error.filename else str(error)
    except MemoryError:
        cause = "there is not enough memory. Use fewer rows."
    print(f"symgeom: {cause}", file=sys.stderr)
    return EXIT_ERROR


def _protect_formula(word: str) -> str:
    """Keep argparse from reading a formula such as ``-x^2`` as an option."""
    is_option = word.startswith("--") or word in ("-h", "-o") or word.rstrip("0123456789") == "-n"
    return f" {word}" if word.startswith("-") and word != "-" and not is_option else word
