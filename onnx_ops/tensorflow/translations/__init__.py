"""The TensorFlow ops that we translate ourselves, instead of tf2onnx. registry.py says how to add one."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import onnx_ir as ir

from onnx_ops.graph.building.builder import Builder
from onnx_ops.graph.rules.rule import NearMiss, Outputs, Rule
from onnx_ops.graph.rules.sweeping import sweep
from onnx_ops.tensorflow.adapter.markers import MARKER, TRANSLATION, Marker, loop_starts_of, mark
from onnx_ops.tensorflow.adapter.stages import Stage
from onnx_ops.tensorflow.loading.tables import Table
from onnx_ops.tensorflow.translations import (  # noqa: F401 (each adds to TRANSLATIONS)
    arithmetic,
    assertions,
    comparisons,
    crosses,
    einsum,
    encodings,
    gathering,
    hashes,
    ids,
    images,
    joining,
    letter_case,
    lookups,
    matrices,
    networks,
    number_text,
    parsing,
    ragged,
    randomness,
    reductions,
    safe_lookups,
    scattering,
    searching,
    segments,
    sets,
    shapes,
    slicing,
    sorting,
    sparse,
    sparse_math,
    special_functions,
    splitting,
    strings,
    substrings,
)
from onnx_ops.tensorflow.translations.registry import TRANSLATIONS

DEFAULT_OPSET = max(translation.opset for translation in TRANSLATIONS)

_NUMBERS: dict[str, list[int]] = defaultdict(list)
for _number, _translation in enumerate(TRANSLATIONS):
    for _op_type in _translation.ops:
        _NUMBERS[_op_type].append(_number)


def mark_translated(graph: Any, stage: Stage, leaving: Collection[str]) -> None:
    """Turn the nodes that we translate at this stage into markers. `leaving` has the ops that the caller handles."""
    for node in list(graph.get_nodes()):
        # A node that a rewriter has finished may have the type of a TensorFlow op.
        numbers = () if node.need_skip() or node.type in leaving else _NUMBERS.get(node.type, ())
        for number in numbers:
            if (translation := TRANSLATIONS[number]).stage == stage and translation.when.holds(node):
                if translation.amend:
                    translation.amend(node)
                if translation.build:
                    mark(node, number)
                break


def translate_markers(model: ir.Model, tables: Sequence[Table]) -> list[NearMiss]:
    """Replace each marker by its translation, in place. Return the markers that could not be translated."""
    loop_starts = loop_starts_of(model)

    def rewrite(op: Builder, node: ir.Node) -> Outputs:
        translation = TRANSLATIONS[node.attributes[TRANSLATION].as_int()]
        assert translation.build is not None
        op.require_opset(translation.opset)
        outputs = translation.build(op, Marker(node, tables, loop_starts))
        for made in op.nodes:  # So that a runtime's message names the TensorFlow node.
            made.name = made.name or node.name
        return outputs

    translation = Rule("its translation", tuple(MARKER + op_type for op_type in _NUMBERS), rewrite)
    _, left = sweep(model, [translation, joining.CHECKED_CONCATENATION])
    return left
