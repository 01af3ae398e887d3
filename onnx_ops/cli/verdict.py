"""Puts the verdict of `optimize` into words."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from onnx import ModelProto

from onnx_ops.graph.editing.walking import describe
from onnx_ops.graph.optimizing import Verdict
from onnx_ops.graph.survey import listed
from onnx_ops.schemas.validation import all_nodes, has_fallbacks, is_ours


def _lines(verb: str, findings: Iterable[tuple[str, str, str]]) -> Iterator[str]:
    """Yield a line for each op and text, with the names of the nodes that have both."""
    names = defaultdict(list)
    for op_type, name, text in findings:
        names[op_type, text].append(name)
    for (op_type, text), own in names.items():
        nodes = f"{len(own):,} {op_type} nodes ({listed(list(map(repr, own)), 'more')})"
        yield f"{verb} {nodes if len(own) > 1 else describe(op_type, own[0])}{text}"


def findings(verdict: Verdict, is_written: bool) -> Iterator[str]:
    replaced = ((each.op_type, each.node_name, each.outcome) for each in verdict.replaced)
    yield from _lines("replaced" if is_written else "would replace", replaced)
    left = ((each.op_type, each.node_name, f": {each.reason}") for each in verdict.left)
    yield from _lines("left" if is_written else "would leave", left)
    faults = ((op_type, name, f": ONNX Runtime's kernel {fault}") for op_type, name, fault in verdict.faults)
    yield from _lines("beware of", faults)


def conclusion(verdict: Verdict, optimized: ModelProto) -> str:
    has_ours = any(map(is_ours, all_nodes(optimized)))
    if count := len(verdict.replaced):
        needs = (
            "needs the onnx-ops library"
            if has_ours and not has_fallbacks(optimized)
            else "also runs without our library"
        )
        return f"verdict: onnx-ops helps in {count:,} place{'s' * (count > 1)}, and the new model {needs}"
    if verdict.left:
        return "verdict: found nothing to optimize in the model as it is, for the reasons above"
    if has_ours:
        return "verdict: found nothing to optimize beyond the onnx-ops nodes that the model has"
    return "verdict: found nothing to optimize; the model has no all-pairs comparison, sort, scatter or encoder"
