"""Runs a case in eager PyTorch and as an export. Both must give the same results, or both must fail."""

import numpy as np
import pytest
import torch
from torch.utils._pytree import tree_leaves

import onnx_ops
from tests.frameworks.cases import assert_close
from tests.frameworks.torch_support import export
from tests.support import quiet_options

INTEGERS = ("int64", "int32", "int8", "uint8")
IDS = ("int64", "int32")
FLOATS = ("float32", "float64")
NUMBERS = ("int64", "int32", "uint8", "float32")
ALL = ("int64", "int16", "uint8", "float32", "bool")


def _tensors(arrays):
    return [torch.from_numpy(np.array(x)) for x in arrays]


def _results(function, inputs):
    return [torch.as_tensor(each).numpy() for each in tree_leaves(function(*_tensors(inputs)))]


def _outcome(function, inputs):
    """Return PyTorch's results, or None if it fails."""
    try:
        return _results(function, inputs)
    except (RuntimeError, IndexError, ValueError, AssertionError):
        return None


def assert_agrees(case, **options):
    """One export serves all the types, since most of its time is fixed. Each run varies the inputs of one type."""
    runs = [case.runs(dtype) for dtype in case.types]
    examples, arity = [each[0] for each in runs], len(runs[0][0])

    def for_all_types(*inputs):
        return [case.function(*inputs[start : start + arity]) for start in range(0, len(inputs), arity)]

    example = [x for inputs in examples for x in inputs]
    _results(for_all_types, example)  # The first run of a case must succeed.
    model = export(for_all_types, _tensors(example), **options).model_proto
    session = onnx_ops.create_session(model, quiet_options())
    for position, of_one_type in enumerate(runs):
        for varied in of_one_type:
            inputs = [x for each in (*examples[:position], varied, *examples[position + 1 :]) for x in each]
            feeds = {port.name: np.array(x) for port, x in zip(session.get_inputs(), inputs, strict=True)}
            print("inputs:", *(f"{x.dtype}{x.shape} {x.tolist()}" for x in varied))
            if (expected := _outcome(for_all_types, inputs)) is None:
                with pytest.raises(Exception, match="Non-zero status code"):
                    session.run(None, feeds)
            else:
                for result, wanted in zip(session.run(None, feeds), expected, strict=True):
                    assert_close(case, result, wanted)
    return model
