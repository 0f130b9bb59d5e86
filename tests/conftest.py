import os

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
