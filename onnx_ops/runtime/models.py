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

    Parameters
    ----------
    graph : onnx.GraphProto
        The graph. Our nodes in it have the domain `onnx_ops.DOMAIN`.
    opset_version : int, default 19
        The version of the standard ops.
    **fields
        Those of `onnx.helper.make_model`. Entries in `opset_imports` are kept, and take precedence.

    Returns
    -------
    model : onnx.ModelProto
        The model. Its nodes are not checked until `create_session` or onnx's checker gets it.

    Raises
    ------
    AttributeError
        A model has no field of that name.

    Examples
    --------
    >>> graph = onnx.parser.parse_graph("g (int64[N] x) => (int64[N] y) { y = ai.onnx.contrib.Sort(x) }")
    >>> {entry.domain: entry.version for entry in onnx_ops.make_model(graph).opset_import}
    {'': 19, 'ai.onnx.contrib': 1}
    """
    versions = {"": opset_version, DOMAIN: OPSET_VERSION}
    versions |= {function.domain: 1 for function in fields.get("functions", ())}
    versions |= {entry.domain: entry.version for entry in fields.pop("opset_imports", ())}
    imports = [helper.make_opsetid(domain, version) for domain, version in versions.items()]
    needed = helper.find_min_ir_version_for(imports, ignore_unknown=True)
    fields.setdefault("ir_version", max(needed, _OLDEST_IR_VERSION))
    return with_version(helper.make_model(graph, opset_imports=imports, **fields))
