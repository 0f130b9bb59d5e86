"""Sphinx settings. Build the manual with ``python -m sphinx -W -b html docs docs/_build``."""

import contextlib
import io

from docutils import nodes
from sphinx.util.docutils import SphinxDirective

import symgeom
from symgeom.cli import build_parser

project, release = "symgeom", symgeom.__version__
copyright = "The symgeom contributors"

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
html_theme, html_title = "furo", f"symgeom {release}"

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

default_role = "code"
add_module_names = False
autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_param = False
toc_object_entries_show_parents = "hide"


class CommandHelp(SphinxDirective):
    """Show what ``symgeom COMMAND --help`` prints."""

    required_arguments = 1

    def run(self):
        with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.suppress(SystemExit):
            build_parser().parse_args([*self.arguments, "--help"])
        if not (text := out.getvalue()):
            raise self.error(f"there is no command {self.arguments[0]}")
        return [nodes.literal_block(text, text, language="text")]


def setup(app):
    app.add_directive("command-help", CommandHelp)
