"""Building models that ONNX Runtime loads."""

from typing import Any

from onnx import GraphProto, ModelProto, helper

from onnx_ops.domain import DOMAIN, OPSET_VERSION
from onnx_ops.version import with_version

# onnx's own defaults are newer than any ONNX Runtime loads.
DEFAULT_OPSET = 19
_OLDEST_IR_VERSION = 9


def make_model(graph: GraphProto, *, opset_version: int = DEFAULT_OPSET, **fields: Any) -> ModelProto:
    """Make a model as `onnx.helper.make_model` does, with opset imports and an IR version that ONNX Runtime loads.

    `opset_version` is that of the standard ops. Entries in `opset_imports` are kept, and take precedence.
    """
    versions = {"": opset_version, DOMAIN: OPSET_VERSION}
    versions |= {function.domain: 1 for function in fields.get("functions", ())}
    versions |= {entry.domain: entry.version for entry in fields.pop("opset_imports", ())}
    imports = [helper.make_opsetid(domain, version) for domain, version in versions.items()]
    needed = helper.find_min_ir_version_for(imports, ignore_unknown=True)
    fields.setdefault("ir_version", max(needed, _OLDEST_IR_VERSION))
    return with_version(helper.make_model(graph, opset_imports=imports, **fields))
