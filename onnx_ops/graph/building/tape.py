"""Records new nodes, and keeps track of their element types so that plain numbers can stand for constants."""

from collections.abc import Sequence
from functools import cache
from typing import Any, Protocol

import onnx_ir as ir
from onnx import defs

from onnx_ops.domain import DOMAIN
from onnx_ops.graph.analysis.facts import UnprovenError
from onnx_ops.graph.editing.tensors import Literal, tensor_of
from onnx_ops.graph.editing.walking import find_schema

# A Python number, or a list of them, takes the type of the node's other operands, or else int64, float64 or bool.
Operand = ir.Value | Literal


class _Maker(Protocol):
    def __call__(self, *inputs: Operand | None, **attributes: Any) -> ir.Value: ...


@cache
def _schema(op_type: str, version: int, domain: str = "") -> defs.OpSchema | None:
    return find_schema(op_type, min(version, defs.onnx_opset_version()), domain)


def type_parameter(ports: Sequence[defs.OpSchema.FormalParameter], index: int) -> str:
    """Return the name of the type of a schema's input or output, such as "T". The last may be variadic."""
    return ports[min(index, len(ports) - 1)].type_str


def _only_type(schema: defs.OpSchema, parameter: str) -> ir.DataType | None:
    """Return the tensor type that a type parameter stands for, if the schema allows just one."""
    choices = {each.type_param_str: each.allowed_type_strs for each in schema.type_constraints}
    match list(choices.get(parameter, [parameter])):
        case [only] if only.startswith("tensor("):
            return ir.DataType[only.removeprefix("tensor(").removesuffix(")").upper()]
    return None


class Tape:
    """`op.Add(x, 1)` records a standard node with one output. An op that the opset lacks raises UnprovenError."""

    def __init__(self, opset: int, ml_opset: int = 0) -> None:
        self.opset = opset
        self.ml_opset = ml_opset  # 0 if that domain's ops can't be used.
        self.nodes: list[ir.Node] = []
        # The types are not set on the values themselves, where they would be saved with the model.
        self._types: dict[ir.Value, ir.DataType | None] = {}

    def __getattr__(self, op_type: str) -> _Maker:
        if not op_type[0].isupper():
            raise AttributeError(op_type)
        return lambda *inputs, **attributes: self.node(op_type, *inputs, **attributes)[0]

    def has(self, op_type: str, attribute: str | None = None) -> bool:
        """Whether the opset has the standard op, with that attribute if one is named."""
        schema = _schema(op_type, self.opset)
        return schema is not None and (attribute is None or attribute in schema.attributes)

    def require_opset(self, least: int) -> None:
        if self.opset < least:
            raise UnprovenError(f"it needs opset {least} or later")

    def type_of(self, value: Operand | None) -> ir.DataType | None:
        """Return the value's element type, or None for a literal and where the type isn't known."""
        return self._types.get(value) or value.dtype if isinstance(value, ir.Value) else None

    def typed(self, value: ir.Value, dtype: ir.DataType | None) -> ir.Value:
        """Record the type of a result of a subgraph, which no schema tells."""
        self._types[value] = dtype
        return value

    def constant(self, value: Literal, dtype: ir.DataType | None = None) -> ir.Value:
        tensor = tensor_of(value, dtype)
        [made] = self._record("Constant", [], {"value": tensor})
        self._types[made] = tensor.dtype
        return made

    def ours(self, op_type: str, *inputs: Operand | None, outputs: int = 1, **attributes: Any) -> list[ir.Value]:
        """Record a node of our domain, and return its outputs."""
        return self.node(op_type, *inputs, outputs=outputs, domain=DOMAIN, **attributes)

    def like(self, template: ir.Node, *inputs: Operand | None) -> list[ir.Value]:
        """Record a node with the op, the attributes and the name of `template`, and return its outputs."""
        attributes: dict[str, Any] = dict(template.attributes)
        made = self.node(template.op_type, *inputs, outputs=len(template.outputs), **attributes)
        self.nodes[-1].name = template.name
        return made

    def node(
        self, op_type: str, *inputs: Operand | None, outputs: int = 1, domain: str = "", **attributes: Any
    ) -> list[ir.Value]:
        """Record any node, and return its outputs. Attributes that are None are left out."""
        schema = _schema(op_type, 1 if domain else self.opset, domain)
        if schema is None and not domain:
            self.require_opset(next(each for each in range(self.opset, 100) if _schema(op_type, each)))
        parameters = [type_parameter(schema.inputs, index) if schema else "" for index in range(len(inputs))]
        bound = {name: dtype for name, x in zip(parameters, inputs, strict=True) if name and (dtype := self.type_of(x))}
        values = [
            x if x is None or isinstance(x, ir.Value) else self.constant(x, bound.get(name))
            for name, x in zip(parameters, inputs, strict=True)
        ]
        for name, given, x in zip(parameters, inputs, values, strict=True):
            if x is not given and (dtype := self.type_of(x)):
                bound.setdefault(name, dtype)
        made = self._record(op_type, values, attributes, outputs, domain)
        if op_type == "Cast":
            self._types[made[0]] = ir.DataType(self.nodes[-1].attributes["to"].as_int())
        elif op_type == "ConstantOfShape":
            self._types[made[0]] = attributes["value"].dtype
        elif schema and op_type not in ("If", "Loop", "Scan"):  # Their outputs' types may all differ.
            for index, value in enumerate(made):
                name = type_parameter(schema.outputs, index)
                self._types[value] = bound.get(name) or _only_type(schema, name)
        return made

    def _record(
        self,
        op_type: str,
        inputs: Sequence[ir.Value | None],
        attributes: dict[str, Any],
        outputs: int = 1,
        domain: str = "",
    ) -> list[ir.Value]:
        plain = {name: int(each) if isinstance(each, int) else each for name, each in attributes.items()}
        self.nodes.append(ir.node(op_type, inputs, plain, domain=domain, num_outputs=outputs))
        return list(self.nodes[-1].outputs)
