"""`lower`, and the steps that `with_fallback` shares with it."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import onnx_ir as ir
from onnx import ModelProto

from onnx_ops.domain import DOMAIN, OPERATORS, Port
from onnx_ops.graph.analysis.facts import doubt_of
from onnx_ops.graph.analysis.inference import Inference
from onnx_ops.graph.analysis.propagation import constant_tensor
from onnx_ops.graph.building.builder import LABEL_ENCODER_FROM, Builder
from onnx_ops.graph.building.shape_barriers import insert_barriers
from onnx_ops.graph.editing.links import is_read, set_inputs
from onnx_ops.graph.editing.loading import from_editable, to_editable
from onnx_ops.graph.editing.substitution import Editor
from onnx_ops.graph.editing.walking import ML_DOMAIN, describe, name_of, nodes_of, opset_of, scopes
from onnx_ops.graph.lowering.inlining import inline_functions_with
from onnx_ops.graph.lowering.registry import LOWERINGS, InexpressibleError
from onnx_ops.graph.lowering.segments import as_gather
from onnx_ops.graph.lowering.sharing import share_attributes
from onnx_ops.graph.lowering.validity import inputs_of_valid_shapes
from onnx_ops.runtime.models import DEFAULT_OPSET
from onnx_ops.schemas.validation import all_nodes, find_problems, is_ours

Report = Callable[[str], object]

_MIN_OPSET = 11  # For Range, CumSum, GatherElements, and a TopK that sorts both ways.
_BFLOAT16_FROM = 13


def _needs_lowering(model: ir.Model, node: ir.Node) -> bool:
    return node.domain == DOMAIN and node.op_type in OPERATORS and node.op_identifier() not in model.functions


def drop_fallbacks(model: ir.Model) -> None:
    """Remove the model's fallbacks. A function for an op that we can't lower is the author's own, and stays."""
    for domain, name, overload in list(model.functions):
        if domain == DOMAIN and name in LOWERINGS:
            del model.functions[domain, name, overload]
    for scope in scopes(model):
        for node in nodes_of(scope):
            if node.domain == DOMAIN and node.op_type in LOWERINGS:
                node.overload = ""


def prepared(model: ModelProto) -> ir.Model | None:
    """Return an editable copy that is ready to lower, or None if the model has no node of ours.

    The copy imports a standard opset, has no fallbacks, and has our nodes in no function.
    """
    editable = to_editable(model)
    if problems := find_problems(model):
        raise ValueError(problems[0])
    if not any(map(is_ours, all_nodes(model))):
        return None
    drop_fallbacks(editable)
    if not opset_of(editable.graph):
        editable.opset_imports[""] = max(map(opset_of, scopes(editable))) or DEFAULT_OPSET
    inline_functions_with(editable, partial(_needs_lowering, editable))
    return editable


def _correct_single_elements(inference: Inference, node: ir.Node) -> None:
    """Correct an unproved declaration of one element: the value would get the buffer of one of our scalars."""
    for value in node.outputs:
        shape = inference.declared_form(value).shape
        if shape is not None and set(shape) <= {1} and not value.is_graph_output():
            inference.correct_shape(value)


def our_nodes(model: ir.Model, inference: Inference) -> Iterator[tuple[ir.Node, str]]:
    """Yield each node of ours once it is inferred, with its label. Raise ValueError if its inputs don't suit it."""
    for _, node in inference.nodes():
        _correct_single_elements(inference, node)
        if _needs_lowering(model, node):
            label = describe(node.op_type, name_of(node))
            if node in inference.refusals:
                raise ValueError(f"{label}: {inference.refusals[node].removeprefix(f'{node.op_type}: ')}")
            yield node, label


@contextmanager
def naming(label: str, opset: int) -> Iterator[None]:
    """Turn an InexpressibleError into a ValueError that names the node."""
    try:
        yield
    except InexpressibleError as reason:
        raise ValueError(f"cannot lower {label} at opset {opset}: {reason}") from None


def input_ports(node: ir.Node) -> list[tuple[Port, ir.Value]]:
    """Return each input that the node has, with its port."""
    operator = OPERATORS[node.op_type]
    return [(operator.input_port(index), x) for index, x in enumerate(node.inputs) if x is not None]


def lowerable_type(node: ir.Node, opset: int) -> ir.DataType:
    """Return the node's type, T. Raise InexpressibleError if no lowering can start from it."""
    if node.op_type not in LOWERINGS:
        raise InexpressibleError(f"{node.op_type} has no form in standard ops")
    if opset < _MIN_OPSET:
        raise InexpressibleError(f"that needs opset {_MIN_OPSET} or later")
    ports = [*input_ports(node), *zip(OPERATORS[node.op_type].outputs, node.outputs, strict=False)]
    dtype = next((value.dtype for port, value in ports if not port.types and value.dtype is not None), None)
    if dtype is None or any(len(port.types) > 1 and value.dtype is None for port, value in ports):
        raise InexpressibleError("the type of its input is not known; declare it in the model's value_info")
    if dtype == ir.DataType.BFLOAT16 and opset < _BFLOAT16_FROM:
        raise InexpressibleError(f"standard ops take bfloat16 from opset {_BFLOAT16_FROM}")
    return dtype


def settle_declarations(inference: Inference, node: ir.Node, dtype: ir.DataType) -> None:
    """Declare the true types of the node's inputs and shapes of its outputs: standard ops will depend on them."""
    for port, value in input_ports(node):
        # Standard ops would convert an input of another type, which the kernel refuses.
        if value.type is None:
            inference.declare_type(value, ir.TensorType(ir.DataType(port.types[0]) if port.types else dtype))
    for value in node.outputs:
        # By a wrong shape, a runtime would give the output the buffer of one of the new tensors.
        if not value.is_graph_output():
            inference.correct_shape(value)


def _rounded(op: Builder, x: ir.Value, dtype: ir.DataType) -> ir.Value:
    if constant_tensor(x) is not None:
        return x
    rounded = op.rounded(x, dtype)
    rounded.type, rounded.shape = x.type, x.shape
    return rounded


def replace_node(editor: Editor, scope: ir.Graph, node: ir.Node, doubted: Sequence[ir.Value]) -> None:
    """Replace a node of ours by its lowering. `doubted` are the inputs whose shapes a runtime may have wrong."""
    op = Builder(opset_of(scope), opset_of(scope, ML_DOMAIN))
    dtype = lowerable_type(node, op.opset)
    if not any(map(is_read, node.outputs)):
        editor.replace(scope, node, [], [])
        return
    if node.op_type == "SegmentReduce" and not doubted and (gathered := as_gather(op, node)):
        editor.replace(scope, node, op.nodes, gathered)
        return
    barriers = set(insert_barriers(op, [node], doubted, keeps_rank=True))
    # A shape barrier rounds float16 too.
    unrounded = {x for port, x in input_ports(node) if not port.types} - barriers
    set_inputs(node, [_rounded(op, x, dtype) if x and x in unrounded else x for x in node.inputs])
    set_inputs(node, inputs_of_valid_shapes(op, node))
    # The shape that an output is declared with must not reach the nodes that compute another from it.
    outputs = [op.Identity(y) if y and is_read(y) else y for y in LOWERINGS[node.op_type](op, node, dtype)]
    for check in op.nodes:
        check.name = check.name and f"{node.op_type}: {check.name}"
    editor.replace(scope, node, op.nodes, outputs)


def _uses(model: ir.Model, domain: str) -> bool:
    return any(node.domain == domain for scope in scopes(model) for node in nodes_of(scope))


@contextmanager
def _offering_label_encoder(model: ir.Model) -> Iterator[None]:
    """Import LabelEncoder's domain, and keep the import only if it is used. The model's own version stays."""
    versions = [opset_of(scope, ML_DOMAIN) for scope in scopes(model)]
    is_offered = not opset_of(model.graph, ML_DOMAIN) and (any(versions) or not _uses(model, ML_DOMAIN))
    if is_offered:
        model.opset_imports[ML_DOMAIN] = max(versions) or LABEL_ENCODER_FROM
    yield
    if is_offered and not _uses(model, ML_DOMAIN):
        del model.opset_imports[ML_DOMAIN]


def lower(model: ModelProto, *, report: Report | None = None) -> ModelProto:
    """Return a copy of the model in which standard ops replace our nodes.

    It gives the same results and fails on the same input, but is far slower. Functions that hold our nodes are inlined.

    Parameters
    ----------
    model : onnx.ModelProto
        It is not changed. Load a large one with `load_external_data=False`, and save the result in the same folder.
    report : callable, optional
        Called with a line for each of our nodes.

    Returns
    -------
    standard : onnx.ModelProto
        A model that runs without our library, at the same opset.

    Raises
    ------
    TypeError
        `model` is not a ModelProto.
    ValueError
        A node is faulty, or standard ops can't express it at the model's opset, as they never can a `HashBucket` or a
        `Fingerprint`. The message names the node.

    Examples
    --------
    >>> graph = onnx.parser.parse_graph("g (int64[N] x) => (int64[N] y) { y = ai.onnx.contrib.Sort(x) }")
    >>> standard = onnx_ops.lower(onnx_ops.make_model(graph))
    >>> onnxruntime.InferenceSession(standard.SerializeToString()).run(None, {"x": [3, 1, 2]})[0].tolist()
    [1, 2, 3]
    """
    if (editable := prepared(model)) is None:
        return copy.deepcopy(model)
    opset, inference = opset_of(editable.graph), Inference(editable, is_converted=False)
    with _offering_label_encoder(editable), Editor(editable) as editor, inference:
        for node, label in our_nodes(editable, inference):
            with naming(label, opset):
                settle_declarations(inference, node, lowerable_type(node, opset))
                replace_node(editor, editable.graph, node, [x for x in node.inputs if x and doubt_of([x])])
            if report:
                report(f"lowered {label}")
    if not _uses(editable, DOMAIN):
        for scope in scopes(editable):
            scope.opset_imports.pop(DOMAIN, None)
    share_attributes(editable)
    return from_editable(editable)
