import os
import sys
import zlib

import numpy as np
import pytest

# Its queue of events would count as growth in the memory tests, and tests should send nothing anywhere.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# TensorFlow turns these kernels on for some processors. They give an empty batch the wrong shape in a convolution.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"

if sys.platform == "win32":
    import onnxruntime

    # Under wine it crashes when it prints a warning, with or without our library.
    onnxruntime.set_default_logger_severity(4)


def pytest_addoption(parser):
    parser.addoption("--few", action="store_true", help="only enough cases to reach each vector primitive and method")


def pytest_configure(config):
    if config.option.few:
        config.option.keyword = "outside_cases or (int32 or float64) and (scattered or not large and not distribution)"


@pytest.fixture
def rng(request):
    """Seeded by the test's name. ONNX_OPS_TEST_SEED gives every test other data."""
    return np.random.default_rng([zlib.crc32(request.node.name.encode()), int(os.environ.get("ONNX_OPS_TEST_SEED", 0))])
