"""Each case in each of its types, with the default settings and lengths that are not known in advance."""

import pytest

from tests.frameworks.differential import elementwise, features, networks, pooling, programs, structure
from tests.frameworks.differential.harness import assert_agrees, spec_of

pytestmark = pytest.mark.frameworks

CASES = [*elementwise.CASES, *structure.CASES, *pooling.CASES, *programs.CASES, *networks.CASES, *features.CASES]
TYPED = [pytest.param(case, dtype, id=f"{case.name}-{dtype}") for case in CASES for dtype in case.types]


@pytest.mark.parametrize(("case", "dtype"), TYPED)
def test_results_and_errors(case, dtype):
    runs = case.runs(dtype)
    signature = [spec_of(x, [None] * x.ndim) for x in runs[0]]
    if dtype in case.refused:
        with pytest.raises(ValueError, match=case.refused[dtype]):
            assert_agrees(case, runs, signature)
    else:
        assert_agrees(case, runs, signature)
