from functools import cache

import pytest

from derivations.ledger import CLAIMS


@pytest.fixture(scope="session")
def finding():
    """Give the finding for an id, computed once."""
    return cache(lambda id: CLAIMS[id].run())
