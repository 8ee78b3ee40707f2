import os

import pytest
from hypothesis import HealthCheck, settings

from resalg import _ledger

_COMMON = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=60, derandomize=True, **_COMMON)
settings.register_profile("few", max_examples=12, derandomize=True, **_COMMON)
settings.register_profile("thorough", max_examples=3000, **_COMMON)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(params=["best", "portable"])
def kernels(request):
    """Runs a test on the processor's best kernels, and again on the portable ones."""
    name = _ledger.select_kernels(request.param == "portable")
    assert name == "portable" or request.param == "best"
    yield
    _ledger.select_kernels(False)
