"""Loads a .pt2 file without running any code from it.

`torch.export.load` has no safe mode. It unpickles, loads compiled libraries, and evaluates text from the file as
Python. So PyTorch's deserializer is given a reader that hands it no pickle, and only a program whose text is vetted.
"""

import json
from pathlib import Path
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.export.pt2_archive import PT2ArchiveReader, _package

from onnx_ops.errors import root_cause
from onnx_ops.files.kinds import FROM_PROGRAM
from onnx_ops.torch.vetting import UnsafeError, vetted_program

_PROGRAM, _EXAMPLES = "models/model.json", "data/sample_inputs/model.pt"
_TENSOR_LISTS = ("data/weights/model_weights_config.json", "data/constants/model_constants_config.json")


def _on_cpu(fields: dict[str, Any]) -> dict[str, Any]:
    """Move each device to the CPU, so that a program that was saved on a GPU loads without one."""
    is_device = fields.keys() == {"type", "index"} and fields["type"] != "meta"
    return {"type": "cpu", "index": None} if is_device else fields


class _VettingReader(PT2ArchiveReader):
    """Every record but the plain bytes of a tensor is read through `read_bytes`."""

    def read_bytes(self, name: str) -> bytes:
        if name == _EXAMPLES:
            return b""
        if name == "archive_format":
            return super().read_bytes(name)
        if name not in (_PROGRAM, *_TENSOR_LISTS):
            raise UnsafeError(f"its {name} is a pickle")
        record = json.loads(super().read_bytes(name), object_hook=_on_cpu)
        if name == _PROGRAM:
            record = vetted_program(record)
        elif pickled := [key for key, entry in record["config"].items() if entry["use_pickle"]]:
            raise UnsafeError(f"its {pickled[0]!r} is a pickled object")
        return json.dumps(record).encode()


def user_inputs(program: ExportedProgram) -> list[Any]:
    """Return what the tracer knew of each input: a tensor without values, a symbolic number, or a constant."""
    pairs = zip(program.graph_signature.input_specs, program.graph.find_nodes(op="placeholder"), strict=True)
    return [node.meta["val"] for spec, node in pairs if spec.kind is InputKind.USER_INPUT]


def load_program(path: Path) -> ExportedProgram:
    try:
        reader = _VettingReader(str(path))
        if _PROGRAM not in reader.get_file_names():
            raise ValueError("it has no program from torch.export.save; one from AOTInductor has only compiled code")
        program = _package._load_exported_programs(reader, [_PROGRAM], None)["model"]
    except UnsafeError as reason:
        raise ValueError(
            f"it could run code as it loads, since {reason}. If you trust it, import what defines its ops and types in "
            f"Python, and call {FROM_PROGRAM}"
        ) from None
    except Exception as error:  # Damage shows as whichever exception the deserializer first runs into.
        raise ValueError(f"PyTorch cannot load it: {root_cause(error)}") from error
    # PyTorch checks a program's guards only if it has examples, of which it reads only the structure.
    program.example_inputs = program.call_spec.in_spec.unflatten(user_inputs(program))
    return program


def output_names_of(program: ExportedProgram) -> list[str] | None:
    """Return the keys of a program that returns a dictionary of tensors, unless one is the name of an input."""
    signature = program.graph_signature
    results = program.call_spec.out_spec.unflatten(signature.user_outputs)
    tensors = {node.name for node in program.graph.nodes if isinstance(node.meta.get("val"), torch.Tensor)}
    if not isinstance(results, dict) or not all(isinstance(each, str) and each in tensors for each in results.values()):
        return None
    names = [str(key) for key in results]
    return names if set(names).isdisjoint(signature.user_inputs) else None
