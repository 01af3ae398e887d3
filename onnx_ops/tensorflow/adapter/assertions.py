"""Turns the control edges from assertions into data edges, which are all that tf2onnx and ONNX have.

An *effect* is a node that only fails or passes, and that no output reads. To *tie* an effect to a tensor is to make
the tensor depend on it. That tensor must be computed exactly when the effect runs, so it is an output of the effect's
graph or, in TensorFlow 1, the result of its branch or of its loop iteration.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from onnx_ops.tensorflow.adapter.loops import LOOP_COUNTERS
from onnx_ops.tensorflow.loading.constants import is_plain
from onnx_ops.tensorflow.loading.graph_defs import describe

_CHECKS = ("CheckNumerics", "EnsureShape")
_MAX_MESSAGE_LENGTH = 300

# A function that returns the subgraphs of an If or a While, keyed by the names of their attributes.
Bodies = Callable[[Any], Mapping[str, Any]]


@dataclass(frozen=True, eq=False)
class Effect:
    operation: Any
    tensor: Any  # An assertion's condition, or else any result of the operation.
    message: str | None = None  # None unless the effect is an assertion.


def ancestors_of(roots: Iterable[Any], is_given: Callable[[Any], bool], through_control: bool = False) -> set[Any]:
    """Return the roots and every operation that they depend on.

    The search stops at an operation with an output that `is_given`, unless it also follows control edges.
    """
    found, waiting = set(), list(roots)
    while waiting:
        if (operation := waiting.pop()) not in found:
            found.add(operation)
            if through_control:
                waiting += operation.control_inputs
            if through_control or not any(map(is_given, operation.outputs)):
                waiting += (tensor.op for tensor in operation.inputs)
    return found


def _source(tensor: Any) -> Any:
    while tensor.op.type in ("Identity", "Squeeze"):
        tensor = tensor.op.inputs[0]
    return tensor


def _message_text(data: Iterable[Any]) -> str:
    """Return the constant text in what an assertion prints."""
    pieces = []
    for tensor in map(_source, data):
        tensor = _source(tensor.op.inputs[0]) if tensor.op.type == "Switch" else tensor
        if tensor.op.type == "StringFormat":
            pieces.append(tensor.op.get_attr("template"))
        elif tensor.op.type == "Const" and tensor.dtype == tf.string and tensor.shape.rank == 0:
            pieces.append(tf.make_ndarray(tensor.op.get_attr("value")).item())
    # A piece that ends in "=" introduces a run-time value. Both are left out.
    texts = (piece.decode(errors="replace").strip() for piece in pieces)
    return " ".join(" ".join(text for text in texts if not text.endswith("=")).split())[:_MAX_MESSAGE_LENGTH]


def _assertion(operation: Any) -> Effect:
    """Return the effect of an Assert.

    TensorFlow 1 runs most assertions in a branch that is taken only if they fail. The condition is then taken from
    before that branch.
    """
    condition = _source(operation.inputs[0])
    is_guarded = condition.op.type == "Switch" and condition.value_index == 0
    if is_guarded and _source(condition.op.inputs[0]) is _source(condition.op.inputs[1]):
        return Effect(operation, condition.op.inputs[0], _message_text(operation.inputs[1:]))
    return Effect(operation, operation.inputs[0], _message_text(operation.inputs[1:]))


def _guarded_assertion(operation: Any, bodies: Bodies) -> Effect | None:
    """Recognise an If that only runs an Assert when its condition is false, and return it as a plain assertion.

    TensorFlow 2 wraps most assertions in this way. Converting the If would cost a subgraph.
    """
    branches = bodies(operation)
    if "else_branch" not in branches or _may_fail(branches["then_branch"].get_operations(), bodies):
        return None
    failing = branches["else_branch"]
    match [each for each in failing.get_operations() if each.type not in ("Placeholder", "Const", "Identity", "NoOp")]:
        case [inner] if inner.type == "Assert":
            arguments = {name.name: x for name, x in zip(failing.inputs, operation.inputs[1:], strict=True)}
            condition, *data = (arguments.get(_source(x).name, x) for x in inner.inputs)
            if _source(condition) is _source(operation.inputs[0]):
                return Effect(operation, operation.inputs[0], _message_text(data))
    return None


def _may_fail(operations: Iterable[Any], bodies: Bodies) -> bool:
    return any(
        each.type in ("Assert", *_CHECKS)
        or any(_may_fail(body.get_operations(), bodies) for body in bodies(each).values())
        for each in operations
    )


def _refusal(effect: Any) -> ValueError:
    return ValueError(f"cannot convert {describe(effect.type, effect.name)}: no result can carry its failure")


def _effect_of(operation: Any, bodies: Bodies) -> Effect | None:
    if operation.type == "Assert":
        return _assertion(operation)
    if not _may_fail([operation], bodies):
        return None
    if guarded := _guarded_assertion(operation, bodies):
        return guarded
    results = operation.outputs[LOOP_COUNTERS:] if "body" in bodies(operation) else operation.outputs
    if (result := next(filter(is_plain, results), None)) is None:
        raise _refusal(operation)
    return Effect(operation, result)


def _depths(operations: Iterable[Any]) -> dict[Any, int]:
    """Return how deeply each operation is nested in TensorFlow 1's branches and loops."""
    depths: dict[Any, int] = {}
    for operation in operations:
        sources = [*(tensor.op for tensor in operation.inputs), *operation.control_inputs]
        is_in_a_loop = any(each.type in ("LoopCond", "NextIteration") for each in sources)
        step = {"Enter": 1, "Exit": -1, "Switch": not is_in_a_loop, "Merge": is_in_a_loop - 1}.get(operation.type, 0)
        depths[operation] = max((depths.get(each, 0) for each in sources), default=0) + step
    return depths


def tie_effects(
    graph: Any, ends: Collection[Any], read: Collection[Any], bodies: Bodies
) -> tuple[list[Effect], dict[tuple[Any, int], list[Effect]]]:
    """Find the effects that run before the operations `ends`, and decide where to tie each.

    `read` has the operations whose results are used, which are therefore no effects. Return the effects to tie to an
    output of the graph, and a map from (Merge or NextIteration, input index) to the effects to tie to that input.
    """
    running = ancestors_of(ends, lambda _: False, through_control=True)
    operations = [each for each in graph.get_operations() if each in running]
    depths = _depths(operations)
    outermost: list[Effect] = []
    inner: dict[tuple[Any, int], list[Effect]] = defaultdict(list)
    untied: dict[Effect, None] = {}
    behind: dict[Any, list[Effect]] = {}  # The untied effects that each operation waits for.
    for operation in operations:
        found = None if operation in read else _effect_of(operation, bodies)
        if operation.type == "Merge" or (operation.type == "NextIteration" and operation in read):
            for index, tensor in enumerate(operation.inputs):
                for effect in behind.get(tensor.op, ()):
                    if effect in untied and depths[effect.tensor.op] == depths[tensor.op]:
                        inner[operation, index].append(effect)
                        del untied[effect]
                        found = None if operation in read else Effect(operation, operation.outputs[0])
        sources = [*(tensor.op for tensor in operation.inputs), *operation.control_inputs]
        behind[operation] = list(
            {effect: None for each in sources for effect in behind.get(each, ()) if effect in untied}
        )
        if found and depths[found.tensor.op] <= 0:
            outermost.append(found)
        elif found:
            untied[found] = None
            behind[operation].append(found)
    for effect in untied:
        raise _refusal(effect.operation)
    return outermost, inner
