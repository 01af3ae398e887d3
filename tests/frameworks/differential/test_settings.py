"""Each case in its first type, with more or less known of its shapes, and at an old opset."""

import pytest

from tests.frameworks.differential.harness import assert_agrees, spec_of
from tests.frameworks.differential.test_types import CASES

pytestmark = [pytest.mark.frameworks, pytest.mark.sampled]

NEED_A_LATER_OPSET = {
    *("cast there and back", "large integers through floats", "arithmetic after rounding", "integer power", "bitwise"),
    *("reductions along a fed axis", "split by sizes", "batched gather", "einsum"),
    *("sparse crosses", "ragged crosses", "crosses of bad splits"),
}
NEED_A_RANK = {
    *("cumprod", "sort", "einsum", "tensordot", "stack and concat", "reshape of a transpose", "batched gather"),
    *("reflect pad", "symmetric pad", "bincount", "bias with channels first", "colours"),
    *("sparse to dense", "ragged to dense", "ragged rows of rows", "nested ragged"),
    *("embedding_lookup_sparse", "safe_embedding_lookup_sparse", "weighted bincount", "bincount with weights or none"),
    *("sparse bincount", "sparse crosses", "ragged crosses", "sparse counts of rows"),
}
TRACED_ONLY_WITH_A_RANK = {
    *(
        "gather_nd in batches",
        "boolean_mask",
        "ragged gather",
        "ragged concat and mask",
        "scan",
        "scan from its first row",
    ),
    *("resize", "resize of TensorFlow 1", "bicubic resize", "ragged safe_embedding_lookup_sparse"),
}
LIMITED_WITHOUT_A_RANK = {"product"}


def each_case(but=()):
    cases = [case for case in CASES if case.types[0] not in case.refused and case.name not in but]
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


@each_case()
def test_fixed_shapes(case):
    first, *others = case.runs(case.types[0])
    alike = [inputs for inputs in others if [x.shape for x in inputs] == [x.shape for x in first]]
    assert_agrees(case, [first, *alike], [spec_of(x, x.shape) for x in first])


@each_case()
def test_opset_11(case):
    runs = case.runs(case.types[0])
    signature = [spec_of(x, [None] * x.ndim) for x in runs[0]]
    if case.name in NEED_A_LATER_OPSET:
        with pytest.raises(ValueError, match="It converts at opset 18"):
            assert_agrees(case, runs, signature, opset=11)
    else:
        assert_agrees(case, runs, signature, opset=11)


@each_case(but=TRACED_ONLY_WITH_A_RANK)
def test_unknown_ranks(case):
    runs = case.runs(case.types[0])
    signature = [spec_of(x, None if x.ndim else []) for x in runs[0]]
    if case.name in NEED_A_RANK:
        with pytest.raises(ValueError, match=r"(?i)rank|dimensions"):
            assert_agrees(case, runs, signature)
    elif case.name in LIMITED_WITHOUT_A_RANK:
        with pytest.raises(Exception, match="a product of integers is too large to be exact"):
            assert_agrees(case, runs, signature)
    else:
        assert_agrees(case, runs, signature)
