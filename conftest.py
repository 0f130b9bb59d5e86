"""Settings for the tests and for the examples in the docs."""

import os

# This is set on import, as collecting may compile too. Subprocesses inherit it.
os.environ["SYMGEOM_CACHE"] = "off"
