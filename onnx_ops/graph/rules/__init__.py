"""The rules that replace standard subgraphs by nodes of ours that provably compute the same.

Each rule's function shows its pattern as `before -> after`, with attributes in angle brackets, and then the conditions
under which it applies.
"""

import onnx_ir as ir

from onnx_ops.graph.rules import (
    bag_loops,
    distinct,
    encoders,
    filling,
    fusion,
    measured,
    padded_bags,
    permutation,
    repeats,
    scatters,
    selection,
    sorting,
    tensorflow_nodes,
)
from onnx_ops.graph.rules.pairs import products, reductions
from onnx_ops.graph.rules.rule import NearMiss, Replacement
from onnx_ops.graph.rules.sweeping import has_candidates, sweep

RULES = (
    tensorflow_nodes.STRAY_LIST_DIFF,
    tensorflow_nodes.HASH_BUCKET,
    reductions.ANY_OR_ALL,
    reductions.ARG_EXTREME,
    reductions.REDUCE,
    reductions.RUNNING_TOTAL,
    products.ONE_HOT_PRODUCT,
    products.LINEAR_MODEL,
    products.PRODUCT,
    selection.LIST_DIFF,
    filling.SHORTLIST,
    filling.FILL,
    permutation.INVERT_PERMUTATION,
    permutation.UNSORT,
    sorting.SORT,
    sorting.TOP_K,
    scatters.SCATTER_ELEMENTS,
    scatters.SCATTER_ND,
    bag_loops.BAG_LOOP,
    repeats.REPEAT,
    encoders.INDEX_OF,
    distinct.MULTI_UNIQUE,
    distinct.UNIQUE,
)


def apply_rules(model: ir.Model, *, is_converted: bool = True) -> tuple[list[Replacement], list[NearMiss]]:
    """Rewrite the model in place, in a few sweeps. Return the replacements and the near misses.

    `is_converted` is as for `Inference`.
    """
    rules = [*RULES, padded_bags.PADDED_BAGS if is_converted else padded_bags.LARGE_PADDED_BAGS]
    replaced, left = sweep(model, [rule for rule in rules if not rule.is_last_resort], is_converted=is_converted)
    # A replacement can remove the reader that stood in an earlier one's way, or make a node that a rule takes further.
    if replaced or has_candidates(model, [rule for rule in rules if rule.is_last_resort]):
        more, left = sweep(model, rules, is_converted=is_converted)
        replaced += more
    replaced += sweep(model, [fusion.FUSION], is_converted=is_converted)[0]
    if replaced:
        sweep(model, [measured.SHAPE], is_converted=is_converted)
    return replaced, left
