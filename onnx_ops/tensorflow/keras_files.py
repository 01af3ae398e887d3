"""Converts a saved Keras model. It is loaded in Keras' safe mode, which runs no code from the file."""

import json
import shutil
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import h5py
import keras
import tensorflow as tf
from onnx import ModelProto

from onnx_ops.files.kinds import FROM_KERAS
from onnx_ops.tensorflow.conversion import convert_frozen
from onnx_ops.tensorflow.loading.freezing import freeze_function
from onnx_ops.tensorflow.loading.naming import without_clashes
from onnx_ops.tensorflow.loading.tracing import trace
from onnx_ops.tensorflow.translations.lookups import UNFILLED

_AND_CONVERT = f"and call {FROM_KERAS}"
_FROM_KERAS_2 = (
    "load it with the Keras that saved it, or with tf_keras, and convert the folder that its `export` writes"
)


def _version_and_config(path: Path) -> tuple[str, str]:
    """Return the version of Keras that saved the model, and the text that describes its layers."""
    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            return tf.compat.as_str(file.attrs.get("keras_version", "")), str(file.attrs.get("model_config", ""))
    root = path if path.is_dir() else zipfile.Path(path)
    return json.loads((root / "metadata.json").read_bytes())["keras_version"], str((root / "config.json").read_bytes())


def _refuse_what_keras_would_misread(path: Path) -> None:
    version, config = _version_and_config(path)
    if not config:
        raise ValueError(
            f"it has no Keras model, at most weights: build the model in Python, load those, {_AND_CONVERT}"
        )
    if version.startswith(("1.", "2.")) and '"hard_sigmoid"' in config:
        raise ValueError(
            f"it is from Keras {version}, whose hard_sigmoid has another slope than in Keras 3: {_FROM_KERAS_2}"
        )


def _explained(error: BaseException) -> str:
    """Return why Keras refuses a file, and what to do. Its own message may quote the whole model."""
    while isinstance(error.__context__, TypeError | ValueError):
        error = error.__context__
    reason = " ".join(str(error).split()).partition(". ")[0][:300]
    if "safe_mode" in str(error):
        return (
            f"it could run code or read other files as it loads ({reason}). If you trust it, load it in Python with "
            f"keras.saving.load_model(FILE, safe_mode=False), {_AND_CONVERT}"
        )
    return (
        f"Keras {keras.__version__} cannot load it ({reason}). If it has classes or functions of your own, load it "
        f"in Python with those, {_AND_CONVERT}. If it is from Keras 2, {_FROM_KERAS_2}"
    )


def _load(path: Path) -> Any:
    with TemporaryDirectory() as folder:
        # Keras goes by the suffix, which may mislead: Keras 2 wrote HDF5 under the name .keras too.
        suffix = ".h5" if h5py.is_hdf5(path) else ".keras"
        is_named_well = path.is_dir() or path.suffix == suffix
        file = path if is_named_well else shutil.copyfile(path, Path(folder, f"model{suffix}"))
        try:
            return keras.saving.load_model(file, compile=False, safe_mode=True)
        except Exception as error:  # It raises whatever a layer's constructor does.
            raise ValueError(_explained(error)) from error


def _traced(model: Any) -> Any:
    if not (ports := getattr(model, "inputs", None)):
        raise ValueError(
            f"it doesn't say what its inputs are: load it in Python, {_AND_CONVERT} with an input_signature"
        )
    # A Sequential without an Input is saved with the size of the first batch that it saw, but takes any.
    if isinstance(model, keras.Sequential) and len(ports) == 1 and ports[0].shape[0] is not None:
        return trace(model, [tf.TensorSpec([None, *ports[0].shape[1:]], ports[0].dtype, ports[0].name)])
    return trace(model, None)


def convert_keras_file(path: Path, opset: int | None) -> tuple[ModelProto, Any]:
    """Return the converted model, and the original as a concrete function. Outputs are named after their layers."""
    _refuse_what_keras_would_misread(path)
    function = _traced(model := _load(path))
    frozen = freeze_function(function, parsed_inputs=False)
    names = [model.layers[-1].name] if isinstance(model, keras.Sequential) else getattr(model, "output_names", [])
    if not isinstance(function.structured_outputs, Mapping) and len(names) == len(frozen.outputs):
        frozen = replace(
            frozen, renames=without_clashes({**frozen.renames, **dict(zip(frozen.outputs, names, strict=True))})
        )
    try:
        return convert_frozen(frozen, opset=opset), function
    except ValueError as refusal:
        if UNFILLED in str(refusal):
            raise ValueError(
                "a lookup layer has no vocabulary, which .h5 files drop: save the model as .keras"
            ) from None
        raise
