import gc
import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# The test processes already fill the cores, and BLAS threads would only fight with them.
os.environ.setdefault("OMP_NUM_THREADS", "1")

_TIME_LIMITED = {"asymptotics", "calculus", "derivations", "documents", "integrals", "verification"}


@pytest.fixture(autouse=True)
def small_heap(request):
    """Hide earlier tests' objects from the collector, whose pass over them would use up a limit."""
    if _TIME_LIMITED.intersection(request.path.parts[-3:]):
        gc.freeze()
    yield
    gc.unfreeze()
