"""Keeps onnxruntime-extensions' Python ops from taking our ops' names. A clash would hang its registration."""

import importlib.util
import sys
from importlib.machinery import ModuleSpec
from typing import Any

from onnx_ops.domain import DOMAIN, OPERATORS

_DEFINITIONS = "onnxruntime_extensions._ocos"


def _refuse_our_name(op_type: str) -> None:
    domain, _, name = op_type.rpartition("::")
    if name in OPERATORS and domain in ("", DOMAIN):
        raise ValueError(
            f"the Python op '{name}' of onnxruntime-extensions has the name of an op of onnx-ops, and '{DOMAIN}' "
            f"can't have both; rename it, or give it a domain of its own, as in op_type='my.domain::{name}'"
        )


def reserve_our_names(library: ModuleSpec) -> None:
    """Raise ValueError if a Python op has the name of one of ours, and make any later definition of one raise too."""
    definitions: Any = sys.modules.get(_DEFINITIONS)
    if definitions is not None:
        for definition in definitions.Opdef._odlist.values():
            _refuse_our_name(definition.op_type)
    # The package is slow to import, so only its compiled module is loaded. A later import of the package uses it.
    compiled: Any = sys.modules.get(library.name)
    if compiled is None:
        assert library.loader is not None
        compiled = sys.modules[library.name] = importlib.util.module_from_spec(library)
        library.loader.exec_module(compiled)
    add_custom_op = compiled.add_custom_op

    def add_unless_ours(definition: Any) -> None:
        _refuse_our_name(definition.op_type)
        add_custom_op(definition)

    holders: list[Any] = [compiled, definitions, sys.modules.get("onnxruntime_extensions")]
    for module in filter(None, holders):
        module.add_custom_op = add_unless_ours
