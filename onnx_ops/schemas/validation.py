"""Finds the mistakes in a model's use of the domain, including those that onnx and ONNX Runtime let pass."""

import difflib
import re
from collections.abc import Iterable, Iterator
from itertools import zip_longest

import onnx
from onnx import FunctionProto, ModelProto, NodeProto

from onnx_ops.domain import DOMAIN, OPERATORS, OPSET_VERSION, Operator
from onnx_ops.schemas.inference import NodeError, attribute_value, constant_length, output_types
from onnx_ops.schemas.scopes import Scope, Value, Values, walk, walk_with_values

_MAX_LOADABLE_VERSION = 1000  # ONNX Runtime's limit for a custom domain.
# An op that exists nowhere. A runtime that ignores overloads reaches it instead of a wrong fallback, and fails to load
# with this name in its error.
OVERLOAD_GUARD = "FallbackNeedsOverloadsFromOnnxRuntime_1_27"


def _scopes(model: ModelProto) -> list[tuple[Scope, Iterable[NodeProto]]]:
    return [(model, model.graph.node), *((function, function.node) for function in model.functions)]


def _scope_name(scope: Scope) -> str:
    return "the model" if isinstance(scope, ModelProto) else f"function {scope.name!r}"


def _imported_version(scope: Scope) -> int | None:
    return next((entry.version for entry in reversed(scope.opset_import) if entry.domain == DOMAIN), None)


def all_nodes(model: ModelProto) -> Iterator[NodeProto]:
    return (node for _, nodes in _scopes(model) for node in walk(nodes))


def is_ours(node: NodeProto) -> bool:
    return node.domain == DOMAIN and node.op_type in OPERATORS


def _fallbacks(model: ModelProto) -> dict[tuple[str, str], FunctionProto]:
    """Return the model's fallback functions, keyed by op type and overload."""
    return {
        (function.name, function.overload): function
        for function in model.functions
        if function.domain == DOMAIN
        and function.name in OPERATORS
        and not any(node.op_type == OVERLOAD_GUARD for node in function.node)
    }


def has_fallbacks(model: ModelProto) -> bool:
    return bool(_fallbacks(model))


def needs_other_libraries(model: ModelProto) -> bool:
    """Return whether the model uses ops of the domain that another library defines, such as onnxruntime-extensions."""
    known = {*OPERATORS, OVERLOAD_GUARD, *(function.name for function in model.functions if function.domain == DOMAIN)}
    return any(node.domain == DOMAIN and node.op_type not in known for node in all_nodes(model))


def suggestion(word: str, candidates: Iterable[str], cutoff: float = 0.6) -> str:
    """Return a "did you mean" suffix for an error message, or "" if no candidate is close to the word."""
    by_lower_case = {str(candidate).lower(): candidate for candidate in candidates}
    close = difflib.get_close_matches(str(word).lower(), by_lower_case, 1, cutoff)
    return f"; did you mean {by_lower_case[close[0]]!r}?" if close else ""


def _check_arity(operator: Operator, node: NodeProto) -> None:
    least, most = operator.least_inputs, len(operator.inputs)
    is_variadic = operator.inputs[-1].arity == "variadic"
    if len(node.input) < least or (len(node.input) > most and not is_variadic):
        expected = f"at least {least}" if is_variadic else f"{least} to {most}" if least < most else least
        raise NodeError(f"takes {expected} input{'s' * (most > 1)}, but has {len(node.input)}")
    for index, name in enumerate(node.input):
        if not name and (port := operator.input_port(index)).arity != "optional":
            raise NodeError(f"its input '{port.name}' is left unnamed, but is not optional")
    if len(node.output) > len(operator.outputs):
        raise NodeError(f"has {len(node.output)} outputs, but can have at most {len(operator.outputs)}")
    if not node.output or not node.output[0]:
        raise NodeError(f"its output '{operator.outputs[0].name}' is missing, but is not optional")


def _check_node(scope: Scope, version: int | None, node: NodeProto, values: Values) -> None:
    if version is None:
        raise NodeError(f"{_scope_name(scope)} has no opset import for '{DOMAIN}', version {OPSET_VERSION}")
    if not OPSET_VERSION <= version <= _MAX_LOADABLE_VERSION:
        raise NodeError(f"'{DOMAIN}' is imported at version {version}, but its version is {OPSET_VERSION}")
    operator = OPERATORS[node.op_type]
    _check_arity(operator, node)
    known = {attribute.name: attribute for attribute in operator.attributes}
    for proto in node.attribute:
        if proto.name not in known:
            raise NodeError(f"has no attribute {proto.name!r}{suggestion(proto.name, known)}")
        if not proto.ref_attr_name:
            attribute_value(known[proto.name], proto)
    if not any(proto.ref_attr_name for proto in node.attribute):
        attributes = {proto.name: proto for proto in node.attribute}
        inputs = {index: values.get(name, Value()) for index, name in enumerate(node.input) if name}
        length = constant_length(inputs.get(operator.input_index(operator.length_input), Value()).constant)
        types = {index: value.type for index, value in inputs.items()}
        output_types(operator, types, attributes, len(node.output), length)


def _check_foreign_node(node: NodeProto) -> None:
    if node.domain in ("", "ai.onnx") and node.op_type in OPERATORS and not onnx.defs.has(node.op_type):
        raise NodeError(f"standard ONNX has no such op; it belongs in the domain '{DOMAIN}'")


def _label(node: NodeProto) -> str:
    op_type = node.op_type if str(node.op_type).isprintable() else repr(node.op_type)
    return f"{op_type} node {node.name!r}" if node.name else f"{op_type} node with outputs {list(node.output)}"


def find_problems(model: ModelProto) -> list[str]:
    """Return a message for each faulty node. Types and shapes are checked as far as the model declares them."""
    functions = {(function.domain, function.name) for function in model.functions}
    problems = []
    for scope, _ in _scopes(model):
        version = _imported_version(scope)
        for node, values in walk_with_values(scope):
            try:
                if is_ours(node):
                    _check_node(scope, version, node, values)
                elif (node.domain, node.op_type) not in functions:
                    _check_foreign_node(node)
            except NodeError as error:
                problems.append(f"{_label(node)}: {error}")
    return problems


def find_missing_fallbacks(model: ModelProto) -> list[str]:
    """Return a message for each of our nodes that has no fallback, and so needs the library."""
    fallbacks = _fallbacks(model)
    return [
        f"{_label(node)}: has no fallback, so the model needs the library"
        for node in all_nodes(model)
        if is_ours(node) and (node.op_type, node.overload) not in fallbacks
    ]


def _changed_inputs(node: NodeProto, function: FunctionProto) -> list[str]:
    """Return the optional inputs that the node has and its fallback doesn't read, or the reverse."""
    read = {name for inner in walk(function.node) for name in inner.input if name}
    ports = zip_longest(OPERATORS[node.op_type].inputs, node.input, function.input)
    optional = ((port, given, formal) for port, given, formal in ports if port and port.arity == "optional")
    return [port.name for port, given, formal in optional if bool(given) != (formal in read)]


def find_stale_fallbacks(model: ModelProto) -> list[str]:
    """Return a message for each attribute or optional input that was changed after the node's fallback was made."""
    fallbacks, lines = _fallbacks(model), []
    for node in filter(is_ours, all_nodes(model)):
        if (function := fallbacks.get((node.op_type, node.overload))) is None:
            continue
        lines += [
            f"{_label(node)}: it has gained or lost '{name}' since its fallback was made; make the fallbacks again"
            for name in _changed_inputs(node, function)
        ]
        read = {each.ref_attr_name for inner in walk(function.node) for each in inner.attribute}
        given, built_in = (
            {each.name: each for each in protos} for protos in (node.attribute, function.attribute_proto)
        )
        for attribute in OPERATORS[node.op_type].attributes:
            name = attribute.name
            if name in (*read, *function.attribute) or (name in given and given[name].ref_attr_name):
                continue
            if attribute_value(attribute, given.get(name)) != attribute_value(attribute, built_in.get(name)):
                lines.append(f"{_label(node)}: its fallback was made for another '{name}'; make the fallbacks again")
    return lines


def find_misspelling(model: ModelProto, load_error: str) -> str | None:
    """Return a message for the node that ONNX Runtime didn't know, if its op's name is close to one of ours.

    Others may register any name in the domain, so only a failed load shows that a near miss is a mistake.
    """
    unknown = re.search(rf"{re.escape(DOMAIN)}:(.*?)\(-?\d+\) is not a registered", load_error, re.DOTALL)
    if unknown and unknown[1] not in OPERATORS and (hint := suggestion(unknown[1], OPERATORS, cutoff=0.75)):
        for node in all_nodes(model):
            if (node.domain, node.op_type) == (DOMAIN, unknown[1]):
                return f"{_label(node)}: '{DOMAIN}' has no such op{hint}"
    return None


def find_unknown_versions(model: ModelProto) -> list[str]:
    """Return a message for each version of the domain, later than ours, that our nodes are imported at."""
    users: dict[int, str] = {}
    for scope, nodes in _scopes(model):
        version = _imported_version(scope) or 0
        if version > OPSET_VERSION and any(map(is_ours, walk(nodes))):
            users.setdefault(version, _scope_name(scope))
    return [
        f"{user} imports '{DOMAIN}' at version {version}, but this onnx-ops has only version {OPSET_VERSION}; "
        f"its nodes run as version {OPSET_VERSION} defines them"
        for version, user in users.items()
    ]


def find_unfaithful_hashes(model: ModelProto) -> list[str]:
    """Return a message for each node of onnxruntime-extensions that hashes unlike the TensorFlow op of its name."""
    return [
        f"{_label(node)}: this op of onnxruntime-extensions gives other buckets than TensorFlow's of the same name"
        for node in all_nodes(model)
        if (node.domain, node.op_type) == (DOMAIN, "StringToHashBucketFast")
    ]
