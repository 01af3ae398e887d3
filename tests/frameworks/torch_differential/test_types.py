"""Each case in each of its types, with lengths that are not known in advance."""

import numpy as np
import pytest
import torch

from tests.frameworks.cases import Case
from tests.frameworks.torch_differential import elementwise, pooling, structure
from tests.frameworks.torch_differential.harness import assert_agrees
from tests.frameworks.torch_support import export
from tests.support import assert_identical

pytestmark = pytest.mark.frameworks


@pytest.mark.parametrize("case", [*elementwise.CASES, *structure.CASES, *pooling.CASES], ids=lambda case: case.name)
def test_results_and_errors(case):
    assert_agrees(case)


def test_roots_of_large_sizes():
    """NumPy decides, since its roots are correctly rounded on every CPU."""
    sizes = torch.from_numpy(elementwise.SIZES)
    program = export(lambda x: (x.sqrt().floor(), x.double().sqrt().floor()), [sizes])
    expected = [np.floor(np.sqrt(elementwise.SIZES.astype(dtype))) for dtype in (np.float32, np.float64)]
    assert_identical([each.numpy() for each in program(sizes)], expected)


def test_the_attention_node_with_a_mask_of_padding():
    def attended(x, keeps):
        return torch.nn.functional.scaled_dot_product_attention(x, x, x, keeps[:, None, None])

    case = Case("attention", attended, lambda dtype: structure.padded_rows(dtype)[:3], ("float32",), floor=16)
    assert "Attention" in [node.op_type for node in assert_agrees(case, opset_version=23).graph.node]


def test_attention_whose_heads_share_keys():
    def attended(x, _):
        shared = x[:, 0:1].repeat(1, 2, 1, 1).cumsum(1)
        return torch.nn.functional.scaled_dot_product_attention(x, shared, shared * 2, enable_gqa=True)

    assert_agrees(Case("attention", attended, structure.padded_rows, ("float32",), floor=16))
