import gc
import os
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest

# Its queue of events would count as growth in the memory tests, and tests should send nothing anywhere.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# TensorFlow turns these kernels on for some processors. They give an empty batch the wrong shape in a convolution.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"

# Each full collection walks all that the frameworks have loaded. By default that takes a sixth of their tests' time.
gc.set_threshold(50_000)

if sys.platform == "win32":
    import onnxruntime

    # Under wine it crashes when it prints a warning, with or without our library.
    onnxruntime.set_default_logger_severity(4)

# A test is quick unless it is in one of these, or has one of these marks.
SLOW_PATHS = [Path(__file__).parent / name for name in ("frameworks", "stress", "kernels/test_instruction_sets.py")]
SLOW_MARKS = {"frameworks", "builds", "tools", "web"}


def pytest_addoption(parser):
    parser.addoption("--part", choices=["quick", "slow", "all"], default="all", help="the quick tests, or the rest")
    parser.addoption("--few", action="store_true", help="only enough cases to reach each vector primitive and method")
    parser.addoption("--sample", action="store_true", help="only a third of the cases that are marked `sampled`")


def pytest_configure(config):
    if config.option.few:
        config.option.keyword = "outside_cases or (int32 or float64) and (scattered or not large and not distribution)"


def pytest_ignore_collect(collection_path, config):
    """Some of the slow files import what the quick tests' environment lacks."""
    return (config.option.part == "quick" and collection_path in SLOW_PATHS) or None


def part_of(item):
    has_slow_mark = any(mark.name in SLOW_MARKS for mark in item.iter_markers())
    return "slow" if has_slow_mark or any(map(item.path.is_relative_to, SLOW_PATHS)) else "quick"


def seed_of(item):
    """Give each test its own numbers. ONNX_OPS_TEST_SEED gives every test others."""
    return [zlib.crc32(item.name.encode()), int(os.environ.get("ONNX_OPS_TEST_SEED", 0))]


def is_wanted(item, option):
    is_left_out = option.sample and item.get_closest_marker("sampled") and sum(seed_of(item)) % 3
    return option.part in ("all", part_of(item)) and not is_left_out


def pytest_collection_modifyitems(config, items):
    # This file keeps one worker busy for minutes. If it came last, the others would be idle meanwhile.
    items.sort(key=lambda item: item.path.name != "test_sanitizers.py")
    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item, config.option)])
    items[:] = [item for item in items if is_wanted(item, config.option)]


@pytest.fixture
def rng(request):
    return np.random.default_rng(seed_of(request.node))
