"""Saving a model's outputs as a .npz file."""

import zipfile
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from urllib.parse import quote

import numpy as np

from onnx_ops.arrays.operands import Array
from onnx_ops.files.writing import atomic_write


def archive_key(name: str) -> str:
    """Return an output's key in the archive: its name, percent-encoded if unprintable or unsafe as a path."""
    path = PureWindowsPath(f"{name}.npy")  # It splits at either slash.
    is_plain = name.isprintable() and not path.root and "\\" not in name and ".." not in path.parts
    return name if is_plain else quote(name, safe="")


def _storable(name: str, value: Array) -> Array:
    if not isinstance(value, np.ndarray):
        raise ValueError(f"output {name!r} is not a tensor, so a .npz file cannot hold it")
    if value.dtype != object:
        return value
    if any(text.endswith("\0") for text in value.flat):
        raise ValueError(f"output {name!r} has a string that ends in NUL, which a .npz file would drop")
    return value.astype(str)


def save_archive(path: Path, outputs: Mapping[str, Array]) -> list[str]:
    """Write the outputs to a .npz file, and return their keys."""
    names: dict[str, str] = {}
    for name in outputs:
        if (other := names.setdefault(archive_key(name), name)) != name:
            raise ValueError(f"the outputs {other!r} and {name!r} would have the same name in a .npz file")
    # numpy.savez takes the names as keywords, and so can't save an output called "file".
    with atomic_write(path.resolve()) as draft, zipfile.ZipFile(draft, "w") as archive:
        for key, name in names.items():
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                np.save(member, _storable(name, outputs[name]))
    return list(names)
