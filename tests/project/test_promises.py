"""What every later release must keep: the public interface, and the meaning of saved models.

Additions are welcome here. Nothing may be changed or removed.
"""

import inspect

import onnx
import pytest
from onnx import numpy_helper

import onnx_ops
from tests.support import DATA, assert_identical, strings

ON_ARRAYS = {
    "list_diff": "(x, y, *, return_index=False)",
    "invert_permutation": "(x, *, axis=None)",
    "hash_code": "(x, *, algorithm='tree')",
    "multi_unique": "(x, /, *others)",
    "is_in": "(x, y, *, invert=False)",
    "unique": "(x, *, sorted=True, axis=None, return_index=False, return_inverse=False, return_counts=False)",
    "is_in_row": "(x, y, *, invert=False)",
    "index_of": "(x, keys)",
    "search_sorted": "(sorted, x, *, side='left')",
    "sort": "(x, *, axis=-1, descending=False, return_index=False)",
    "hash_bucket": "(x, buckets, *, key=None)",
    "fingerprint": "(x)",
    "top_k": "(x, k, *, axis=-1, largest=True, sorted=True)",
    "segment_reduce": "(data, segment_ids, count, *, reduction='sum', negative='error', indices=None, weights=None, "
    "initial=None, return_sizes=False)",
}


def interface_of(module):
    """Each public name, with its signature if it is a function."""

    def signature(function):
        parameters = inspect.signature(function).parameters.values()
        return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))

    values = {name: getattr(module, name) for name in module.__all__}
    return {name: signature(value) if inspect.isroutine(value) else None for name, value in values.items()}


def test_the_package():
    assert interface_of(onnx_ops) == {
        **ON_ARRAYS,
        "DOMAIN": None,
        "OPSET_VERSION": None,
        "opset": None,
        "set_max_threads": "(count)",
        "get_library_path": "()",
        "get_standalone_library_path": "()",
        "create_session": "(model, sess_options=None, providers=None)",
        "make_model": "(graph, *, opset_version=19, **fields)",
        "optimize": "(model, *, report=None)",
        "lower": "(model, *, report=None)",
        "with_fallback": "(model, *, report=None)",
    }
    assert (onnx_ops.DOMAIN, onnx_ops.OPSET_VERSION) == ("ai.onnx.contrib", 1)
    assert interface_of(onnx_ops.reference) == {"OPS": None}


@pytest.mark.frameworks
def test_the_framework_modules():
    assert interface_of(onnx_ops.torch) == {
        **ON_ARRAYS,
        "export": "(model, args=(), f=None, *, custom_translation_table=None, opset_version=None, optimize=True, "
        "verify=False, **options)",
        "translation_table": "()",
    }
    assert interface_of(onnx_ops.tensorflow) == {
        "from_function": "(function, input_signature=None, *, parsed_inputs=False, **options)",
        "from_graph_def": "(graph_def, *, input_names, output_names, tensors_to_rename=None, parsed_inputs=False, "
        "**options)",
        "from_saved_model": "(model_path, *, input_names=None, output_names=None, tag=None, signature_def=None, "
        "concrete_function=None, parsed_inputs=False, **options)",
    }


def array_of(tensor):
    """Return the tensor as an array. onnx's own reader drops the NULs that end a string."""
    if tensor.data_type == onnx.TensorProto.STRING:
        return strings(*(each.decode() for each in tensor.string_data)).reshape(tensor.dims)
    return numpy_helper.to_array(tensor)


@pytest.mark.parametrize("name", ON_ARRAYS)
def test_saved_models_of_opset_1(name):
    """Beside each model is a GraphProto whose initializers are its inputs and its outputs."""
    session = onnx_ops.create_session(DATA / "opset1" / f"{name}.onnx")
    record = onnx.GraphProto.FromString((DATA / "opset1" / f"{name}.pb").read_bytes())
    arrays = {each.name: array_of(each) for each in record.initializer}
    outputs = session.run(None, {port.name: arrays[port.name] for port in session.get_inputs()})
    assert_identical(outputs, [arrays[port.name] for port in session.get_outputs()])
