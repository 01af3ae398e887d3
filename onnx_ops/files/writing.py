"""Writing files so that a failure or a signal leaves nothing half-written."""

import itertools
import os
import secrets
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from onnx import ModelProto, TensorProto, external_data_helper

from onnx_ops.files.reading import SMALL_TENSOR_BYTES, ExternalData, external_data, tensors_in
from onnx_ops.files.signals import before_termination, call_interruptibly

_MAX_SINGLE_FILE_BYTES = 2**31 - 2**26  # Protocol Buffers' limit, less room for the graph.


@contextmanager
def atomic_write(path: Path, companions: Sequence[Path] = ()) -> Iterator[Path]:
    """Yield a temporary file beside `path`, which atomically replaces `path` if the block succeeds.

    If `path` is a link, the link itself is replaced. If the block fails or a signal ends the process, the temporary
    file is removed, along with the files that `companions` lists by then.
    """
    if not path.parent.is_dir():
        raise ValueError(f"cannot write {path}: there is no folder {path.parent}")
    if path.exists() and not path.is_file():
        raise ValueError(f"cannot write {path}: it is not an ordinary file")
    draft = path.with_name(f".{secrets.token_hex(8)}{path.suffix}")

    def discard() -> None:
        # A signal can come right after the rename, so only the draft's existence tells whether that has happened.
        if draft.exists():
            with ExitStack() as removals:
                for file in (draft, *companions):
                    removals.callback(file.unlink, missing_ok=True)

    with before_termination(discard):
        try:
            draft.touch(exist_ok=False)
            yield draft
            with draft.open("r+b") as written:  # Windows flushes only what is open for writing.
                os.fsync(written.fileno())
            if path.exists():
                shutil.copymode(path, draft)
            draft.replace(path)
        finally:
            discard()


def _new_data_files(model_path: Path, made: list[Path]) -> Iterator[Path]:
    """Create and yield empty data files with unused names, and list each in `made`.

    An existing file is never reused, since it may hold the data of the input or of another model.
    """
    for number in itertools.count():
        path = model_path.with_name(f"{model_path.name}{f'.{number}' * (number > 0)}.data")
        if not os.path.lexists(path):
            made.append(path)  # List the file before creating it, so that a signal's clean-up can't miss it.
            try:
                path.touch(exist_ok=False)
            except FileExistsError:  # Another process was quicker.
                made.pop()
                continue
            yield path


def _copy_external_data(external: Sequence[ExternalData], new_files: Iterator[Path]) -> None:
    copies: dict[Path, Path] = {}
    for data in external:
        if data.file not in copies:
            copies[data.file] = shutil.copyfile(data.file, next(new_files))
        for entry in data.tensor.external_data:
            if entry.key == "location":
                entry.value = copies[data.file].name


def _tensors_to_move_out(model: ModelProto) -> list[TensorProto]:
    """Return the tensors that must become external data for the model to fit in one file, if any."""
    sizes = [(tensor, len(tensor.raw_data)) for tensor in tensors_in(model)]
    if sum(size for _, size in sizes) <= _MAX_SINGLE_FILE_BYTES:
        return []
    return [tensor for tensor, size in sizes if size > SMALL_TENSOR_BYTES]


def _move_out(tensors: Sequence[TensorProto], data_path: Path) -> None:
    with data_path.open("wb") as data:
        for tensor in tensors:
            offset = data.tell()
            external_data_helper.set_external_data(tensor, data_path.name, offset, data.write(tensor.raw_data))
            tensor.ClearField("raw_data")


def _in_real_folder(path: Path) -> Path:
    return path.parent.resolve() / path.name


def write_model(
    model: ModelProto, path: Path, source: Path | None = None, accept: Callable[[Path], object] | None = None
) -> None:
    """Write all of the model or nothing, and update the external-data entries in `model` to match the files.

    `source` is the file that the model was read from, by `read_model(source, path)`. `accept` is called with the new
    file before it replaces `path`, and may raise to reject it.
    """
    external = external_data(model, source) if source else []
    large = _tensors_to_move_out(model)
    is_in_place = source is not None and _in_real_folder(path) == _in_real_folder(source)
    # A link is replaced, not followed, if it is the input, whose target may be in a cache, or if data goes beside it.
    path = _in_real_folder(path) if is_in_place or external or large else path.resolve()
    data_files: list[Path] = []
    new_files = _new_data_files(path, data_files)
    with atomic_write(path, data_files) as draft:
        # A model that replaces its source goes on using the same data, which no rewrite changes.
        _copy_external_data(
            [data for data in external if not (is_in_place and data.file.is_relative_to(path.parent))], new_files
        )
        if large:
            _move_out(large, next(new_files))
        draft.write_bytes(model.SerializeToString())
        if accept:
            call_interruptibly(lambda: accept(draft))
