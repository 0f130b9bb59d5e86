import pkgutil
import re
from pathlib import Path
from types import ModuleType

import symgeom as sg
from symgeom import cli

DOCS = Path(__file__).parents[1] / "docs"


def test_the_reference_has_every_public_name():
    page = (DOCS / "reference" / "api.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"\.\. auto\w+:: (\S+)", page))
    public = {name: getattr(sg, name) for name in dir(sg)}
    for name, module in public.items():
        if isinstance(module, ModuleType):
            assert module.__name__ in listed or set(module.__all__) <= listed, name
            listed |= {name, *module.__all__}
    assert set(public) <= listed


def test_the_reference_has_every_command():
    page = (DOCS / "reference" / "cli.md").read_text(encoding="utf-8")
    commands = {m.name for m in pkgutil.iter_modules(cli.__path__) if not m.name.startswith("_")}
    assert set(re.findall(r"\{command-help\} (\w+)", page)) == commands
