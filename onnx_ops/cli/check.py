"""`onnx-ops check`: find the mistakes in a model."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from onnx import ModelProto, shape_inference

from onnx_ops.cli.feeds import start_session
from onnx_ops.cli.summary import count_our_nodes
from onnx_ops.cli.text import complain, describe, errors_naming, say
from onnx_ops.files.reading import read_model
from onnx_ops.schemas import validation
from onnx_ops.version import VERSION_KEY, metadata_of


def add_commands(add_parser: Callable[..., ArgumentParser]) -> None:
    parser = add_parser("check", help="name the mistakes in a model's onnx-ops nodes, and try loading it")
    parser.add_argument("model", type=Path)
    parser.set_defaults(handle=_check)


def _fallbacks_load(path: Path) -> bool:
    """Return whether the model loads without the library. A tool may have retyped a node, but not its fallback."""
    try:
        start_session(path, has_library=False)
    except Exception as error:  # ONNX Runtime's exceptions have no narrower base.
        complain(f"onnx-ops: warning: the model doesn't load without the library: {describe(error)}")
        return False
    return True


def _inferred(model: ModelProto) -> ModelProto:
    """Return the model with the types between its nodes. Raise if one of our nodes can't take them."""
    fed = {value.name for value in model.graph.input}
    defaults = [index for index, each in enumerate(model.graph.initializer) if each.name in fed]
    # onnx would take an input's default for its value, though a feed overrides it.
    set_aside = [model.graph.initializer.pop(index) for index in reversed(defaults)]
    try:
        inferred: ModelProto = shape_inference.infer_shapes(model)
    finally:
        model.graph.initializer.extend(set_aside)
    return inferred


def _check(options: Namespace) -> int:
    model = read_model(options.model)
    missing = validation.find_missing_fallbacks(model)
    has_fallbacks = validation.has_fallbacks(model)
    for line in missing if has_fallbacks else []:
        complain(f"onnx-ops: warning: {line}")
    with errors_naming(options.model):
        problems = (
            validation.find_problems(model)
            or validation.find_problems(_inferred(model))
            or validation.find_stale_fallbacks(model)
        )
        for problem in problems:
            complain(f"{options.model}: {problem}")
        if problems:
            return 1
        start_session(options.model)
    used = count_our_nodes(model)
    if used and not missing and (validation.needs_other_libraries(model) or _fallbacks_load(options.model)):
        used += "; each has a fallback"
    say(f"{options.model}: ok ({used or 'no onnx-ops nodes'})")
    if versions := metadata_of(model).get(VERSION_KEY):
        say(f"made with onnx-ops {versions}")
    return 0
