"""A model's inputs, from the command line: .npy, .npz and .json files, and literals."""

import json
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from onnx import GraphProto, TensorProto, ValueInfoProto, helper

from onnx_ops.arrays.operands import Array, converts_exactly
from onnx_ops.cli.archives import archive_key
from onnx_ops.cli.ports import form_of, lengths_of, required_inputs
from onnx_ops.domain import FLOATS
from onnx_ops.schemas.validation import suggestion

INPUT_HELP = (
    """NAME=JSON (such as x=[3,1,2] or 'x=["a","b"]'), NAME=FILE.npy, NAME=FILE.json, """
    "or a .npz or .json file that has the inputs by name"
)
_FLOATS_ARE_EXACT_BELOW = 2**53


def _load_arrays(path: str) -> Any:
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


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise ValueError(f"the key {repeated[0]!r} is there twice")
    return dict(pairs)


def _read(text: str) -> Any:
    """Return what a file holds, or else the value of a literal."""
    if text.lower().endswith((".npy", ".npz")):
        return _load_arrays(text)
    is_file = text.lower().endswith(".json")
    try:
        return json.loads(Path(text).read_bytes() if is_file else text, object_pairs_hook=_without_repeats)
    except RecursionError:
        raise ValueError(f"{text if is_file else 'an input'} is nested too deeply") from None
    except ValueError as error:
        subject = f"{text} is not valid JSON" if is_file else f"{text!r} is neither JSON nor a .json, .npy or .npz file"
        raise ValueError(f"{subject}: {error}") from None


def _from_json(name: str, value: Any, element_type: int) -> Array:
    if isinstance(value, dict):
        raise ValueError(f"input {name!r} needs one array, but is given named values")
    items = np.array(value, dtype=object)
    dtype = helper.tensor_dtype_to_np_dtype(element_type)
    allowed = str if element_type == TensorProto.STRING else int | float
    for item in items.flat:
        if not isinstance(item, allowed):
            found = "rows of different lengths" if isinstance(item, list) else json.dumps(item)[:80]
            kind = "strings" if allowed is str else "numbers"
            raise ValueError(f"input {name!r} must be a rectangular array of {kind}, but has {found}")
    if allowed is str:
        return items
    if element_type not in FLOATS and any(
        isinstance(item, float) and abs(item) >= _FLOATS_ARE_EXACT_BELOW for item in items.flat
    ):
        raise ValueError(f"input {name!r} has a large id that is written as a float, and so may have lost digits")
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


def _from_array(name: str, array: Array, element_type: int) -> Array:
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


def _in_declared_shape(array: Array, port: ValueInfoProto) -> Array:
    lengths = lengths_of(port)
    if not array.size:  # JSON can't write the lengths that follow a 0.
        array = array.reshape([*array.shape, *(length or 0 for length in lengths[array.ndim :])])
    fits = array.ndim == len(lengths) and all(
        want in (None, got) for want, got in zip(lengths, array.shape, strict=True)
    )
    if lengths and not fits:  # ONNX Runtime takes any shape for a scalar.
        raise ValueError(f"input {port.name!r} has the shape {list(array.shape)}, but the model takes {form_of(port)}")
    return array


def _named_values(argument: str, names: Sequence[str], required: Sequence[str]) -> Mapping[str, Any]:
    """Return the inputs that one argument gives, which may include a name that the model lacks."""
    name, equals, text = argument.partition("=")
    if equals and name in names:
        return {name: _read(text)}
    if equals and not os.path.exists(argument):  # noqa: PTH110 (Path.exists raises on a long literal)
        return {name: None}
    value = _read(argument)
    if isinstance(value, dict) and argument.lower().endswith(".npz"):
        if given := _from_archive(value, names, required):
            return given
        raise ValueError(f"{argument} has no array named for any of the inputs {names}")
    if isinstance(value, dict):
        return value
    if isinstance(value, list) and value and isinstance(value[0], dict):
        raise ValueError(f"{argument} is a list of records; give one object, with an array for each of {required}")
    if len(required) == 1:
        return {required[0]: value}
    raise ValueError(f"write {argument!r} as NAME={argument}, where NAME is one of {required}")


def read_inputs(arguments: Sequence[str], graph: GraphProto) -> dict[str, Array]:
    ports = {port.name: port for port in graph.input}
    types = {name: port.type.tensor_type.elem_type for name, port in ports.items()}
    required = [value.name for value in required_inputs(graph)]
    feeds: dict[str, Array] = {}
    for argument in arguments:
        for name, value in _named_values(argument, list(types), required).items():
            if name not in types:
                raise ValueError(f"the model has no input {name!r}, only {list(types)}{suggestion(name, types)}")
            if name in feeds:
                raise ValueError(f"input {name!r} is given twice")
            if types[name] not in helper.get_all_tensor_dtypes():
                raise ValueError(f"input {name!r} is not a tensor, which is all that the command line can give")
            convert = _from_array if isinstance(value, np.ndarray) else _from_json
            feeds[name] = _in_declared_shape(convert(name, value, types[name]), ports[name])
    if missing := [name for name in required if name not in feeds]:
        raise ValueError(f"no value for the input{'s' * (len(missing) > 1)} {', '.join(map(repr, missing))}")
    return feeds
