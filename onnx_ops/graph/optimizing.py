"""`optimize`, and the verdict on a model that `onnx-ops optimize` prints."""

import copy
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import onnx_ir as ir
from onnx import ModelProto

from onnx_ops.graph.editing.loading import from_editable, map_external_data, to_editable
from onnx_ops.graph.editing.walking import name_of
from onnx_ops.graph.lowering import keeping_fallbacks
from onnx_ops.graph.rules import apply_rules
from onnx_ops.graph.rules.rule import MAY_ROUND, NearMiss, Replacement
from onnx_ops.graph.survey import Survey, is_removed

_ONLY_OVERWRITES = "it only overwrites elements, and no op of ours does that faster"


@dataclass
class Verdict:
    replaced: list[Replacement] = field(default_factory=list)
    left: list[NearMiss] = field(default_factory=list)
    # For each node that is still there and may give a wrong result: its op, its name, and what the kernel does.
    faults: list[tuple[str, str, str]] = field(default_factory=list)

    @property
    def may_round(self) -> bool:
        return any(MAY_ROUND in each.remark for each in self.replaced)


def _add_survey(verdict: Verdict, survey: Survey) -> None:
    """Give each all-pairs tensor to one line, and add lines for what no rule spoke of."""
    # A rule may take another's new node further, which is of no interest to the model's owner.
    verdict.replaced = [each for each in verdict.replaced if each.node in survey.nodes]
    verdict.left = [each for each in verdict.left if each.node in survey.nodes]
    first_replaced = {
        survey.region_near(each.node): index for index, each in reversed(list(enumerate(verdict.replaced)))
    }
    first_left = {survey.region_near(each.node): index for index, each in reversed(list(enumerate(verdict.left)))}
    for region in survey.regions:
        if (removed := region.sizes(are_removed=True)) and (index := first_replaced.get(region)) is not None:
            line = verdict.replaced[index]
            verdict.replaced[index] = replace(line, remark="; ".join(filter(None, [f"removes {removed}", line.remark])))
        if not (kept := region.sizes(are_removed=False)):
            continue
        if (index := first_left.get(region)) is not None:
            verdict.left[index] = replace(verdict.left[index], reason=f"{verdict.left[index].reason}; it keeps {kept}")
        else:
            node = next(each.node for each in region.tensors if not is_removed(each.node))
            verdict.left.append(NearMiss(node.op_type, name_of(node), f"{region.purpose()}; it keeps {kept}", node))
    explained = {each.node for each in verdict.left}
    for node in survey.overwriting_scatters:
        if node not in explained and not is_removed(node):
            verdict.left.append(NearMiss(node.op_type, name_of(node), _ONLY_OVERWRITES, node))
    verdict.faults = [(node.op_type, name_of(node), fault) for node, fault in survey.faults if not is_removed(node)]


def _optimized(model: ModelProto, editable: ir.Model, verdict: Verdict, survey: Survey | None) -> ModelProto:
    verdict.replaced, verdict.left = apply_rules(editable, is_converted=False)
    optimized = from_editable(editable) if verdict.replaced else copy.deepcopy(model)
    if survey:
        _add_survey(verdict, survey)
    return optimized


@keeping_fallbacks
def optimize(model: ModelProto, *, report: Callable[[str], object] | None = None) -> ModelProto:
    """Return a copy of the model that has our nodes wherever they are faster and provably give the same results.

    A sum of floats may be taken in another order. Where ONNX Runtime gets the original wrong, as with a race in
    `ScatterND`, the new model is right. If the model has fallbacks, the new nodes get them too.

    Parameters
    ----------
    model : onnx.ModelProto
        It is not changed. Load a large one with `load_external_data=False`, and save the result in the same folder.
    report : callable, optional
        Called with a line for each replacement, which says if a result may change, and with the reason for each
        all-pairs subgraph, sort, scatter or encoder that is left.

    Returns
    -------
    faster : onnx.ModelProto
        A model for `create_session`, with the same inputs and outputs. If nothing is replaced, a model without
        fallbacks comes back unchanged.

    Raises
    ------
    TypeError
        `model` is not a ModelProto.
    ValueError
        The model is malformed, or has sparse constants or training information, which a rewrite would lose.

    Warns
    -----
    UserWarning
        Without `report`, if a `StringToHashBucketFast` is replaced, since its buckets then change to TensorFlow's.

    Examples
    --------
    >>> header = '<ir_version: 9, opset_import: ["": 19]>'
    >>> model = onnx.parser.parse_model(header + "g (int64[N] x) => (int64[M] y) { y = Unique(x) }")
    >>> [node.domain for node in onnx_ops.optimize(model).graph.node]
    ['ai.onnx.contrib']
    """
    editable, verdict = to_editable(model), Verdict()
    optimized = _optimized(model, editable, verdict, Survey(editable, with_faults=False) if report else None)
    for record in (*verdict.replaced, *verdict.left):
        if report:
            report(str(record))
        elif isinstance(record, Replacement) and record.change:
            warnings.warn(str(record), stacklevel=3)
    return optimized


def assess(
    model: ModelProto, data_files: Mapping[str, Path], report: Callable[[str], object]
) -> tuple[ModelProto, Verdict]:
    """Return the optimized model and the verdict. `data_files` has the file at each location of external data.

    `report` is called for each new node that can't have a fallback, in a model that has them.
    """
    verdict = Verdict()

    @keeping_fallbacks
    def rewrite(model: ModelProto, *, report: Callable[[str], object] | None = None) -> ModelProto:
        map_external_data(editable := to_editable(model), data_files)
        return _optimized(model, editable, verdict, Survey(editable, with_faults=True))

    return rewrite(model, report=report), verdict
