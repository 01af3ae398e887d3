"""Tells the kind of a file from its name or its first bytes, so that a message can name it and say what to do."""

import re
import zipfile
from contextlib import suppress
from enum import Enum
from pathlib import Path

_CONVERT = "convert it with `onnx-ops convert`"
FROM_KERAS = "onnx_ops.tensorflow.from_function(model, output_path='model.onnx')"
FROM_PROGRAM = "onnx_ops.torch.export(torch.export.load(FILE), f='model.onnx')"
_FROM_TORCH = "onnx_ops.torch.export(model.eval(), example_inputs, 'model.onnx')"
_LOAD_WEIGHTS = "build the model in Python, load the weights into it, and call"
_HEAD_BYTES = 64


class Kind(Enum):
    """What a file is, and what to do with it if a command can't take it."""

    SAVED_MODEL = "a TensorFlow SavedModel", _CONVERT
    KERAS = "a Keras model", _CONVERT
    KERAS_HDF5 = "an HDF5 file, as Keras writes", _CONVERT
    TORCH_PROGRAM = "a program from torch.export", _CONVERT
    OLD_TORCH_PROGRAM = (
        "a program from torch.export in the format of PyTorch 2.7, which could run code as it loads",
        f"if you trust it, call {FROM_PROGRAM} in Python",
    )
    TORCH_SCRIPT = (
        "a TorchScript archive, which holds code",
        f"take the module that it was made from, and call {_FROM_TORCH}",
    )
    TORCH_PICKLE = (
        "a file from torch.save, which could run code as it loads",
        f"if you trust it, load the model in Python and call {_FROM_TORCH}",
    )
    PICKLE = (
        "a Python pickle, which could run code as it loads",
        "if you trust it, load it in Python. Export a scikit-learn model with skl2onnx and pass the result to "
        f"`onnx-ops optimize`; for PyTorch, call {_FROM_TORCH}",
    )
    SKOPS = "a scikit-learn model from skops", "export it with skl2onnx, and pass the result to `onnx-ops optimize`"
    SAFETENSORS = "a safetensors file, which has only weights", f"{_LOAD_WEIGHTS} {_FROM_TORCH}"
    HUGGING_FACE = (
        "a folder of Hugging Face's, whose model is defined in Python",
        f"load it there, and call {_FROM_TORCH}",
    )
    CHECKPOINT = "part of a TensorFlow checkpoint, which has only weights", f"{_LOAD_WEIGHTS} {FROM_KERAS}"
    SAVED_MODEL_PART = "part of a TensorFlow SavedModel", "give its folder to `onnx-ops convert`"
    TEXT_GRAPH = "a TensorFlow graph as text", "write it with `as_text=False`, and give that to `onnx-ops convert`"
    TFLITE = "a TensorFlow Lite model", "convert the SavedModel or the Keras model that it was made from"
    GGUF = "a GGUF model, for llama.cpp", f"take the PyTorch model that it was made from, and call {_FROM_TORCH}"
    ORT = "a model in ONNX Runtime's .ort format", "give the .onnx file that it was made from"
    NUMPY = "a file of NumPy arrays", "give the model first, and then its inputs"
    JSON = "JSON text", "give a whole model, with its weights, and then any inputs"
    ARCHIVE = "an archive or a compressed file", "unpack it, and give the model that is in it"
    BROKEN_ZIP = "a zip archive that is damaged or cut short", "copy or save it again"
    LFS_POINTER = "a Git LFS pointer, and not the file itself", "fetch that with `git lfs pull`"
    WEB_PAGE = "a web page", "download the model's own file"
    EMPTY = "empty", "copy or save it again"

    def refusal(self, path: Path) -> ValueError:
        name, advice = self.value
        return ValueError(f"{path} is {name}: {advice}")


# The first row that matches decides. Protocol Buffers, and so ONNX models and frozen graphs, have no signature.
_BY_FIRST_BYTES = {
    rb"\Z": Kind.EMPTY,
    rb'.{4}\0{4}\{"': Kind.SAFETENSORS,
    rb"\x89HDF": Kind.KERAS_HDF5,
    rb"\x80[\x02-\x05]": Kind.PICKLE,
    rb".{4}TFL3": Kind.TFLITE,
    rb".{4}ORTM": Kind.ORT,
    rb"GGUF": Kind.GGUF,
    rb"\x93NUMPY": Kind.NUMPY,
    rb"\x1f\x8b|BZh|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf": Kind.ARCHIVE,
    rb"version https://git-lfs": Kind.LFS_POINTER,
    rb"node \{": Kind.TEXT_GRAPH,
    rb"(?i:\s*<(!doctype |html))": Kind.WEB_PAGE,
    rb'\{\s*"': Kind.JSON,
}
_BY_NAME = {
    r"(saved_model|keras_metadata|fingerprint)\.pb|variables\.(index|data-.*)": Kind.SAVED_MODEL_PART,
    r".*\.(index|meta|data-\d+-of-\d+)|checkpoint": Kind.CHECKPOINT,
    r".*\.joblib": Kind.PICKLE,  # With zlib around it.
    r".*\.tar": Kind.ARCHIVE,
}
_BY_MEMBER = {
    r"[^/]+/archive_format": Kind.TORCH_PROGRAM,
    r"serialized_exported_program\.json": Kind.OLD_TORCH_PROGRAM,
    r"[^/]+/constants\.pkl": Kind.TORCH_SCRIPT,
    r"[^/]+/data\.pkl": Kind.TORCH_PICKLE,
    r"model\.weights\.(h5|npz)": Kind.KERAS,
    r"schema\.json": Kind.SKOPS,
    r"[^/]+\.npy": Kind.NUMPY,
}
_BY_CHILD = {
    r"saved_model\.pb(txt)?": Kind.SAVED_MODEL,
    r"model\.weights\.h5": Kind.KERAS,
    r".*\.safetensors|pytorch_model.*\.bin": Kind.HUGGING_FACE,
    r"checkpoint": Kind.CHECKPOINT,
}


def _by_names(kinds: dict[str, Kind], names: list[str]) -> Kind | None:
    return next((kind for pattern, kind in kinds.items() if any(re.fullmatch(pattern, name) for name in names)), None)


def _kind_of_zip(path: Path) -> Kind:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        # In what is left of an archive, zipfile may find the directory of another that is a member of it.
        if any(member.header_offset == 0 for member in archive.infolist()):
            return _by_names(_BY_MEMBER, archive.namelist()) or Kind.ARCHIVE
    return Kind.BROKEN_ZIP


def kind_of(path: Path) -> Kind | None:
    """Return the kind of a file or a folder, or None if it is none of these. Nothing in it is loaded."""
    if path.is_dir():
        return _by_names(_BY_CHILD, [child.name for child in path.iterdir()])
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if head.startswith(b"PK\x03\x04"):
        return _kind_of_zip(path)
    by_content = (kind for pattern, kind in _BY_FIRST_BYTES.items() if re.match(pattern, head, re.DOTALL))
    return next(by_content, None) or _by_names(_BY_NAME, [path.name])
