"""Vets the JSON form of an exported program, much of whose text PyTorch puts into Python code and runs.

Any text must be a plain word, unless its field has another rule here. That includes a field that is not known here.
"""

import ast
import json
import re
from typing import Any

import torch
from torch._export.serde.serialize import _SYM_OPS, GraphModuleDeserializer

_WORD = r"\w*"
_LABEL = r"[\w .<>/+-]*"  # Nothing that could end a string, or make a call or an assignment.
_LABEL_FIELDS = {"parameter_name", "buffer_name", "tensor_constant_name", "fqn", "torch_version"}
_LABEL_FIELDS |= {"as_string", "as_float", "as_floats"}  # A float may be "-Infinity".
_UNUSED_FIELDS = {"metadata", "treespec_namedtuple_fields"}

_SYMBOL = r"[suz]u?f?\d+"
_FORMULA_WORDS = (
    rf"{_SYMBOL}|Symbol|Integer|Float|Rational|true|false|oo|int_oo|Add|Mul|Pow|Max|Min|Abs|floor|ceiling|And|Or|Not"
    r"|Eq|Ne|Equality|Unequality|(Strict)?(Less|Greater)Than|Piecewise|ExprCondPair|Where|Identity|ModularIndexing"
    r"|(Floor|Ceil|Clean|IntTrue|FloatTrue)Div|(Python)?Mod|[LR]Shift|PowByNatural|FloatPow|RoundDecimal"
    r"|(Ceil|Floor|Trunc|Round)ToInt|(Trunc)?ToFloat|(OpaqueUnary|Bitwise)Fn_\w+|IsNonOverlappingAndDenseIndicator"
)
_FORMULA_STRINGS = rf"{_SYMBOL}|-?[\d.]+(e[+-]?\d+)?"
_GUARD_WORDS = (
    r"L|size|stride|storage_offset|max|min|abs|round|int|float|inf|math|floor|ceil|trunc|sqrt|log2|isnan|torch"
    r"|_?sym_(float|int|ite|max|min|not|sqrt)|IsNonOverlappingAndDenseIndicator|cast_symbool_to_symint_guardless"
)
_ARITHMETIC = (ast.Expression, ast.BinOp, ast.BoolOp, ast.UnaryOp, ast.Compare, ast.IfExp, ast.Subscript, ast.Tuple)
_ARITHMETIC_PARTS = (ast.operator, ast.boolop, ast.unaryop, ast.cmpop, ast.keyword, ast.Load, ast.Constant)

_OP_LIBRARIES = ("aten", "prims", "onnx_ops")
_CONTROL_FLOW = ("cond", "while_loop", "scan", "map_impl", "wrap_with_set_grad_enabled", "wrap_with_autocast")
_VMAP_STEPS = r"torch\._functorch\.predispatch\.(_\w+_batch_dim|_vmap_\w+_nesting|lazy_load_decompositions)"
_CONTAINERS = (None, "builtins.tuple", "builtins.list", "builtins.dict", "collections.OrderedDict")


class UnsafeError(Exception):
    """Says why a file could run code."""


def _check_text(text: str, pattern: str) -> None:
    if not re.fullmatch(pattern, text):
        raise UnsafeError(f"it has the text {text[:80]!r} where PyTorch would evaluate it")


def _check_expression(text: str, words: str, strings: str) -> None:
    for node in ast.walk(ast.parse(text, mode="eval")):
        match node:
            case ast.Name(id=word) | ast.Attribute(attr=word):
                _check_text(word, words)
            case ast.Constant(value=str(string)):
                _check_text(string, strings)
            case ast.Call(func=ast.Name() | ast.Attribute()):
                pass
            case _ if not isinstance(node, (*_ARITHMETIC, *_ARITHMETIC_PARTS)):
                raise UnsafeError(f"{text[:80]!r} is more than arithmetic on lengths")


def _check_op(name: str) -> None:
    op = GraphModuleDeserializer().deserialize_operator(name) if re.fullmatch(r"[\w.]+", name) else None
    if isinstance(op, torch._ops.OpOverload):
        is_plain = op.namespace in _OP_LIBRARIES and all(each.name != "filename" for each in op._schema.arguments)
    elif isinstance(op, torch._ops.HigherOrderOperator):
        is_plain = op.name() in _CONTROL_FLOW
    else:
        is_plain = any(op is each for each in _SYM_OPS) or re.fullmatch(_VMAP_STEPS, name) is not None
    if not is_plain:
        raise UnsafeError(f"it calls {name[:80]}, which is not one of PyTorch's own ops on tensors, or ours")


def _keys_of(structure: dict[str, Any]) -> list[Any] | None:
    """Return the keys of a container that is like a dictionary. Those of other containers have another form."""
    context = structure["context"]
    keys = json.loads(context) if isinstance(context, str) and context.startswith("[") else None
    return keys if keys and all(isinstance(key, str | int) for key in keys) else None


def _plain_structure(structure: dict[str, Any], is_input: bool) -> dict[str, Any]:
    """Return the nesting of inputs or outputs. The class that holds outputs doesn't matter, so it is not imported."""
    kind, keys = structure["type"], _keys_of(structure)
    if is_input and kind not in _CONTAINERS:
        raise UnsafeError(f"it takes an argument of the class {kind[:80]}")
    for key in keys or ():
        _check_text(str(key), _LABEL if is_input else ".*")
    if kind and not is_input:
        kind = "builtins.dict" if keys else "builtins.tuple"
    context = kind and json.dumps((keys or []) if kind.lower().endswith("dict") else None)
    children = [_plain_structure(child, is_input) for child in structure["children_spec"]]
    return {"type": kind, "context": context, "children_spec": children}


def _vetted_text(text: str, field: str, is_in_node: bool) -> str:
    if field in ("in_spec", "out_spec"):
        protocol, structure = json.loads(text)
        return json.dumps([protocol, _plain_structure(structure, field == "in_spec")])
    if field in ("target", "as_operator"):
        _check_op(text)
    elif field == "expr_str":
        _check_expression(text, _FORMULA_WORDS, _FORMULA_STRINGS)
    elif field == "guards_code":
        _check_expression(text, _GUARD_WORDS, _LABEL)
    elif not (is_in_node and field in ("as_string", "as_strings")):  # An op's argument is quoted as Python quotes it.
        _check_text(text, _LABEL if field in _LABEL_FIELDS else _WORD)
    return text


def _vetted(value: Any, field: str, is_in_node: bool) -> Any:
    if isinstance(value, str):
        return _vetted_text(value, field, is_in_node)
    if isinstance(value, list):
        return [_vetted(each, field, is_in_node or field == "nodes") for each in value]
    if not isinstance(value, dict):
        return value
    # In these the keys are the names of values or of lengths, and not fields.
    has_fields = not field.endswith(("_values", "range_constraints"))
    return {
        key: {} if has_fields and key in _UNUSED_FIELDS else _vetted(each, key if has_fields else "", is_in_node)
        for key, each in value.items()
    }


def vetted_program(program: Any) -> Any:
    """Return the program without what an export doesn't need. Raise UnsafeError if the rest could run code."""
    return _vetted(program, "", is_in_node=False)
