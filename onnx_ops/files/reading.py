"""Reading a model, and finding the files that hold its data."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import onnx_ir as ir
from google.protobuf.message import DecodeError, Message
from onnx import ModelProto, TensorProto, external_data_helper

from onnx_ops.files.kinds import kind_of

# External tensors up to this size are loaded, since shape inference may read them.
SMALL_TENSOR_BYTES = 1024


class ExternalData(NamedTuple):
    tensor: TensorProto
    file: Path  # With every link resolved.
    offset: int
    length: int
    location: str  # As the model gives it.


def tensors_in(message: Message) -> Iterator[TensorProto]:
    if isinstance(message, TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type is not None:
            for inner in (value,) if isinstance(value, Message) else value:
                yield from tensors_in(inner)


def external_tensors(model: ModelProto) -> list[TensorProto]:
    return [tensor for tensor in tensors_in(model) if external_data_helper.uses_external_data(tensor)]


def _data_file(tensor: TensorProto, location: str, model_path: Path) -> Path:
    """Return the file that holds an external tensor.

    As in ONNX Runtime, it must be in the model's folder or, if the model is a link, in the folder of its target.
    """
    subject = f"{model_path}: tensor {tensor.name!r}"
    if not isinstance(location, str) or not location or "\0" in location:
        raise ValueError(f"{subject} names no usable data file")
    file = (model_path.parent / location).resolve()
    folders = (model_path.parent.resolve(), model_path.resolve().parent)
    if Path(location).is_absolute() or not any(map(file.is_relative_to, folders)):
        raise ValueError(f"{subject} is kept outside the model's folder, in {location!r}")
    if not file.is_file():
        raise ValueError(f"{subject} is kept in {location!r}, which is {'no file' if file.exists() else 'missing'}")
    return file


def external_data(model: ModelProto, model_path: Path) -> list[ExternalData]:
    """Return where each external tensor is stored. Raise ValueError unless its file holds all of it."""
    files: dict[str, Path] = {}
    found = []
    for tensor in external_tensors(model):
        try:
            where = external_data_helper.ExternalDataInfo(tensor)
            length = -(-math.prod(tensor.dims) * ir.DataType(tensor.data_type).bitwidth // 8)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{model_path} is damaged at tensor {tensor.name!r}: {error}") from None
        if length < 0 or (where.length and where.length != length):
            raise ValueError(f"{model_path} is damaged: the length of tensor {tensor.name!r} doesn't fit its shape")
        if where.location not in files:
            files[where.location] = _data_file(tensor, where.location, model_path)
        data = ExternalData(tensor, files[where.location], where.offset or 0, length, where.location)
        if data.file.stat().st_size < data.offset + length:
            path = model_path.parent / where.location
            raise ValueError(f"{path} is cut short: it lacks the data of tensor {tensor.name!r}")
        found.append(data)
    return found


def _load(data: ExternalData) -> None:
    # onnx's own loader refuses symbolic and hard links, which ONNX Runtime follows.
    with data.file.open("rb") as file:
        file.seek(data.offset)
        data.tensor.raw_data = file.read(data.length)
    data.tensor.ClearField("data_location")
    data.tensor.ClearField("external_data")


def parse_model(path: Path) -> ModelProto | None:
    """Return the model without its external data, or None if the file is not a whole ONNX model."""
    try:
        model: ModelProto = ModelProto.FromString(path.read_bytes())
    except DecodeError:
        return None
    # Protocol Buffers reads many wrong or shortened files as a model that merely lacks some fields.
    return model if model.ir_version and model.HasField("graph") and model.opset_import else None


def read_model(path: Path, output: Path | None = None) -> ModelProto:
    """Read a model, and load its small external tensors. The large ones stay in their files.

    `output` is a file that the caller will write. It is refused if it holds any of the model's data.
    """
    if path.is_dir() or (model := parse_model(path)) is None:
        kind = kind_of(path)
        raise kind.refusal(path) if kind else ValueError(f"{path} is not an ONNX model, or is cut short")
    external = external_data(model, path)
    if output and output.resolve() in {data.file for data in external}:
        raise ValueError(f"cannot write {output}: it holds the data of {path}")
    for data in external:
        if data.length <= SMALL_TENSOR_BYTES:
            _load(data)
    return model
