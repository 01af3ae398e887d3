"""Lists what a verdict speaks of besides the rules' own lines: all-pairs tensors, scatters, and faulty kernels."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

import onnx_ir as ir

from onnx_ops.domain import DOMAIN
from onnx_ops.graph.analysis.ancestors import fold_ancestors
from onnx_ops.graph.analysis.facts import (
    COMPARISONS,
    UnprovenError,
    attribute,
    constant_of,
    facts_of,
    is_set_by_caller,
    made_by,
    operand,
)
from onnx_ops.graph.analysis.inference import Inference
from onnx_ops.graph.analysis.symbolic_int import SymbolicInt
from onnx_ops.graph.editing.links import few_readers, is_read
from onnx_ops.graph.editing.walking import ML_DOMAIN, describe, name_of, nodes_of, opset_of, scopes
from onnx_ops.graph.repairs import KNOWN_FAULTS
from onnx_ops.graph.rules.pairs.factors import before_expansion, broadcast_each_other, long_lengths
from onnx_ops.graph.rules.pairs.matrix import STEPS
from onnx_ops.graph.rules.sweeping import by_root, root_name, trial

_ONE_HOT = ("OneHot", f"{ML_DOMAIN}.OneHotEncoder")
_KEEP_THE_PAIRS = (*STEPS, "Abs", "Concat", "Pad", "CumSum")
_SCATTERS = ("Scatter", "ScatterElements", "ScatterND")
_REACH = 3  # How many nodes after an all-pairs tensor a rule's own node may be.
_LISTED = 3


class _Tensor(NamedTuple):
    node: ir.Node
    text: str
    weight: tuple[int, int]  # Its number of dynamic axes, and its bytes for each element along those.


@dataclass(eq=False)
class Region:
    """Connected tensors that each have an element for every pair."""

    tensors: list[_Tensor] = field(default_factory=list)
    readers: list[ir.Node] = field(default_factory=list)
    has_output: bool = False
    joined_to: "Region | None" = None

    @property
    def whole(self) -> "Region":
        region = self
        while region.joined_to:
            region = region.joined_to
        return region

    def join(self, other: "Region") -> "Region":
        small, large = sorted((self.whole, other.whole), key=lambda each: len(each.tensors))
        if small is not large:
            large.tensors += small.tensors
            large.readers += small.readers
            large.has_output |= small.has_output
            small.joined_to = large
        return large

    def sizes(self, are_removed: bool) -> str:
        """Name the largest of the tensors that the rules have removed, or else left."""
        found = {each.text: each.weight for each in self.tensors if is_removed(each.node) == are_removed}
        texts = sorted(found, key=found.__getitem__, reverse=True)
        return listed(texts, "smaller")

    def purpose(self) -> str:
        """Say what needs the tensors that are left."""
        readers = [describe(each.op_type, name_of(each)) for each in self.readers if not is_removed(each)]
        if readers and not self.has_output:
            return f"no op of ours does the work of {readers[0]} without all the pairs"
        return "all the pairs are an output"


def is_removed(node: ir.Node) -> bool:
    return node.graph is None or not any(map(is_read, node.outputs))


def listed(items: list[str], others: str) -> str:
    shown = [*items[:_LISTED], *[f"{len(items) - _LISTED:,} {others}"] * (len(items) > _LISTED)]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def _in_bytes(count: int) -> str:
    power = min(int(math.log10(max(count, 1))) // 3, 4)
    return f"{count / 1000**power:.3g} {('bytes', 'kB', 'MB', 'GB', 'TB')[power]}"


def _described(value: ir.Value, names: Mapping[SymbolicInt, str]) -> tuple[str, tuple[int, int]]:
    lengths, dtype = facts_of(value).lengths, value.dtype
    shape = ", ".join(names.get(each, "?") if each.terms else str(each.constant) for each in lengths)
    size = math.prod(each.constant for each in lengths if not each.terms) * (
        dtype.bitwidth // 8 if dtype and dtype != ir.DataType.STRING else 1
    )
    dynamic = sum(bool(each.terms) for each in lengths)
    text = f"{str(dtype).lower()}[{shape}]" if value.shape is not None else "a tensor of unknown rank"
    return text if dynamic or value.shape is None else f"{text} ({_in_bytes(size)})", (dynamic, size)


def _makes_pairs(node: ir.Node) -> bool:
    is_tested = root_name(node) == "Sub" and any(
        each.op_type in ("Abs", *COMPARISONS) for each in few_readers(node.outputs[0])
    )
    if not (root_name(node) in COMPARISONS or is_tested) or len(node.inputs) != 2:
        return root_name(node) in _ONE_HOT
    operands = [before_expansion(operand(node, side)) for side in (0, 1)]
    labels = range(max(len(facts_of(each).lengths) for each in operands))
    return broadcast_each_other(*(long_lengths(each, labels) for each in operands))


def _is_about_shapes(value: ir.Value) -> bool:
    """Whether the value is computed from lengths and small constants alone. Such integers are small."""

    def sources(x: ir.Value) -> list[ir.Value]:
        node = x.producer()
        return [] if node is None or made_by(x, "Shape", "Size") else [each for each in node.inputs if each]

    def combine(x: ir.Value, earlier: list[bool]) -> bool:
        return all(earlier) if earlier else bool(made_by(x, "Shape", "Size")) or constant_of(x) is not None

    return fold_ancestors(value, "is about shapes", sources, combine)


def _own_fault(node: ir.Node) -> str:
    """Return the fault of a node that a rule replaces where it can."""
    match root_name(node):
        case "ScatterND" if attribute(node, "reduction", "none") != "none":
            return "loses updates to a repeated index, on more than one thread"
        case "Unique" if (dtype := operand(node).dtype) is None or dtype.is_floating_point():
            return "merges NaN with other values"
        case name if name == f"{DOMAIN}.StringToHashBucketFast":
            return "gives other buckets than TensorFlow"
    return ""


class Survey:
    """Looks at a model before the rules run. Afterwards, `is_removed` tells what has become of each node."""

    def __init__(self, model: ir.Model, with_faults: bool) -> None:
        self.nodes = {node for scope in scopes(model) for node in nodes_of(scope)}
        self.overwriting_scatters: list[ir.Node] = []
        self.faults: list[tuple[ir.Node, str]] = []
        self._regions: dict[ir.Value, Region] = {}
        self._near: dict[ir.Node, tuple[Region, int]] = {}
        self._repairs = by_root(KNOWN_FAULTS if with_faults else ())
        declared = {value: value.shape for value in model.graph.inputs}
        with Inference(model, is_converted=False) as inference:
            names: dict[SymbolicInt, str] | None = None
            for scope, node in inference.nodes():
                if names is None:
                    names = dict(self._named_lengths(declared))
                if node.op_identifier() in model.functions or is_set_by_caller(node) or is_removed(node):
                    continue
                with suppress(UnprovenError):  # A malformed node is for the runtime to refuse.
                    self._follow_pairs(node, names)
                    if root_name(node) in _SCATTERS and attribute(node, "reduction", "none") == "none":
                        self.overwriting_scatters.append(node)
                    if node not in inference.refusals:
                        self.faults += [(node, fault) for fault in self._faults_of(node, opset_of(scope)) if fault]

    @staticmethod
    def _named_lengths(declared: Mapping[ir.Value, ir.Shape | None]) -> Iterator[tuple[SymbolicInt, str]]:
        for value, shape in declared.items():
            for length, name in zip(facts_of(value).lengths, shape or (), strict=False):
                if isinstance(name, ir.SymbolicDim) and isinstance(name.value, str):
                    yield length, name.value if name.value.isidentifier() else repr(name.value)

    def _faults_of(self, node: ir.Node, opset: int) -> Iterator[str]:
        yield _own_fault(node)
        for rule in self._repairs.get(root_name(node), ()):
            if _is_about_shapes(node.outputs[0]):
                return
            with trial(opset) as op:
                try:
                    applies = rule.rewrite(op, node) is not None
                except UnprovenError:  # The repair would need a later opset.
                    applies = True
            yield rule.fault * applies

    def _follow_pairs(self, node: ir.Node, names: Mapping[SymbolicInt, str]) -> None:
        read = [self._regions[x] for x in node.inputs if x in self._regions]
        picks_columns = (
            root_name(node) == "Gather"
            and node.inputs[0] in self._regions
            and len(facts_of(operand(node, 1)).lengths) == 1
        )
        if _makes_pairs(node) or (read and (picks_columns or root_name(node) in _KEEP_THE_PAIRS)):
            region, result = reduce(Region.join, read, Region()), node.outputs[0]
            region.tensors.append(_Tensor(node, *_described(result, names)))
            region.has_output |= result.is_graph_output()
            self._regions[result] = region
            self._near[node] = region, 0
        elif read and node.op_type not in ("Shape", "Size"):
            for region in read:
                region.whole.readers.append(node)
            self._near[node] = read[0], 1
        elif earlier := [self._near[source] for x in node.inputs if x and (source := x.producer()) in self._near]:
            region, distance = min(earlier, key=lambda each: each[1])
            if 0 < distance <= _REACH:
                self._near[node] = region, distance + 1

    @property
    def regions(self) -> Iterable[Region]:
        return dict.fromkeys(region.whole for region in self._regions.values())

    def region_near(self, node: ir.Node) -> Region | None:
        return self._near[node][0].whole if node in self._near else None
