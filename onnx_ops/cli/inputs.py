"""A model's inputs, from the command line: .npy and .npz files, and literals."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from onnx import GraphProto, TensorProto, ValueInfoProto, helper

from onnx_ops.arrays.operands import Array, converts_exactly
from onnx_ops.cli.archives import archive_key
from onnx_ops.domain import FLOATS
from onnx_ops.schemas.validation import suggestion

INPUT_HELP = (
    """NAME=FILE.npy, NAME=JSON (such as x=[3,1,2] or 'x=["a","b"]'), or FILE.npz with an array for each input"""
)


def _load(path: str) -> Any:
    try:
        loaded = np.load(path)
        if isinstance(loaded, np.ndarray):
            return loaded
        with loaded:
            return dict(loaded)
    except Exception as error:  # Damage shows as an error of NumPy, zipfile, zlib or Python's own parser.
        if isinstance(error, OSError) and error.filename:
            raise
        raise ValueError(f"{path} is not a whole NumPy file of plain arrays: {error}") from None


def _from_literal(name: str, text: str, element_type: int) -> Array:
    try:
        items = np.array(json.loads(text), dtype=object)
    except RecursionError:
        raise ValueError(f"input {name!r} is nested too deeply") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"input {name!r}: {text!r} is neither a .npy file nor JSON ({error.msg})") from None
    dtype = helper.tensor_dtype_to_np_dtype(element_type)
    allowed = str if element_type == TensorProto.STRING else int | float
    if not all(isinstance(item, allowed) for item in items.flat):
        raise ValueError(f"input {name!r} must be a rectangular array of {'strings' if allowed is str else 'numbers'}")
    if allowed is str:
        return items
    try:
        with np.errstate(over="raise"):
            # A decimal such as 0.1 has to be rounded. A whole number must not be.
            converted = (items.astype(np.float64) if element_type in FLOATS else items).astype(dtype)
        pairs = zip(items.flat, converted.astype(object).flat, strict=True)
        if all(item == value or (element_type in FLOATS and isinstance(item, float)) for item, value in pairs):
            return converted
    except (ArithmeticError, ValueError):
        pass
    raise ValueError(f"input {name!r} has type {dtype}, which cannot hold the values given")


def _from_array(name: str, array: Any, element_type: int) -> Array:
    if not isinstance(array, np.ndarray):
        raise ValueError(f"input {name!r} needs one array, in a .npy file")
    dtype = helper.tensor_dtype_to_np_dtype(element_type)
    if element_type == TensorProto.STRING and array.dtype.kind in "US":
        try:
            return (np.strings.decode(array) if array.dtype.kind == "S" else array).astype(object)
        except UnicodeDecodeError:
            raise ValueError(f"input {name!r} takes text, but the file's bytes are not UTF-8") from None
    if element_type == TensorProto.BFLOAT16 and array.dtype == "V2":
        return array.view(dtype)  # NumPy saves bfloat16 as raw pairs of bytes.
    is_numeric = array.dtype.kind in "biuf" and element_type != TensorProto.STRING
    if is_numeric and (array.dtype == dtype or converts_exactly(array, dtype)):
        return array.astype(dtype, copy=False)
    raise ValueError(f"input {name!r} has type {dtype}, which cannot hold the file's {array.dtype} values exactly")


def _from_archive(arrays: Mapping[str, Array], names: Sequence[str], required: Sequence[str]) -> dict[str, Array]:
    """Match an archive's arrays to the inputs by name, or else by position, as `numpy.savez` numbers them."""
    positions = {name: (f"arr_{index}", f"input_{index}") for index, name in enumerate(required)}
    keys = {name: (*positions.get(name, ()), archive_key(name), name) for name in names}
    return {name: arrays[key] for name in names for key in keys[name] if key in arrays}


def required_inputs(graph: GraphProto) -> list[ValueInfoProto]:
    """Return the inputs that have no default."""
    initialised = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in initialised]


def read_inputs(arguments: Sequence[str], graph: GraphProto) -> dict[str, Array]:
    types = {value.name: value.type.tensor_type.elem_type for value in graph.input}
    required = [value.name for value in required_inputs(graph)]
    feeds: dict[str, Array] = {}
    for argument in arguments:
        name, equals, text = argument.partition("=")
        given: Mapping[str, Any]
        if name in types and equals:
            given = {name: _load(text) if text.endswith((".npy", ".npz")) else text}
        elif argument.endswith(".npz"):
            arrays = _load(argument)
            given = _from_archive(arrays, list(types), required) if isinstance(arrays, dict) else {}
            if not given:
                raise ValueError(f"{argument} has no array named for any of the inputs {list(types)}")
        elif equals and not os.path.exists(argument):  # noqa: PTH110 (Path.exists raises on a long literal)
            raise ValueError(f"the model has no input {name!r}, only {list(types)}{suggestion(name, types)}")
        elif len(required) == 1:
            given = {required[0]: _load(argument) if argument.endswith(".npy") else argument}
        else:
            raise ValueError(f"write {argument!r} as NAME={argument}, where NAME is one of {required}")
        for name, value in given.items():
            if name in feeds:
                raise ValueError(f"input {name!r} is given twice")
            if types[name] not in helper.get_all_tensor_dtypes():
                raise ValueError(f"input {name!r} is not a tensor, which is all that the command line can give")
            convert: Callable[[str, Any, int], Array] = _from_literal if isinstance(value, str) else _from_array
            feeds[name] = convert(name, value, types[name])
    if missing := [name for name in required if name not in feeds]:
        raise ValueError(f"no value for the input{'s' * (len(missing) > 1)} {', '.join(map(repr, missing))}")
    return feeds
