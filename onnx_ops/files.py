"""Reading models, and writing files so that a failure leaves nothing half-written."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from google.protobuf.message import DecodeError
from onnx import ModelProto


def read_model(path: Path) -> ModelProto:
    """The model, without the tensors that it keeps in external files."""
    try:
        model = ModelProto.FromString(path.read_bytes())
    except DecodeError:
        raise ValueError(f"{path} is not an ONNX model, or is cut short") from None
    # Protocol Buffers reads many wrong or shortened files as a model that merely lacks some fields.
    if not model.ir_version or not model.HasField("graph") or not model.opset_import:
        raise ValueError(f"{path} is not an ONNX model, or is cut short: it lacks a graph or its opset imports")
    return model


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A new file beside `path` to write to. It takes the place of `path` if the block succeeds."""
    path = path.resolve()
    if not path.parent.is_dir():
        raise ValueError(f"cannot write {path}: there is no folder {path.parent}")
    if path.exists() and not path.is_file():
        raise ValueError(f"cannot write {path}: it is not an ordinary file")
    draft = path.with_name(f".{secrets.token_hex(8)}{path.suffix}")
    try:
        yield draft
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
