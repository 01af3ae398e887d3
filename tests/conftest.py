import os
import zlib

import numpy as np
import pytest

# Its queue of events would count as growth in the memory tests, and tests should send nothing anywhere.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.fixture
def rng(request):
    """Seeded by the test's name. ONNX_OPS_TEST_SEED gives every test other data."""
    return np.random.default_rng([zlib.crc32(request.node.name.encode()), int(os.environ.get("ONNX_OPS_TEST_SEED", 0))])
