"""HashBucket and Fingerprint against the reference. tests/frameworks holds them to TensorFlow itself."""

import numpy as np
import pytest

from onnx_ops import domain
from tests.support import (
    ANY_DTYPES,
    assert_identical,
    assert_matches_reference,
    dtypes_of,
    edge_values,
    random_bits,
    run_op,
    strings,
)

each_hash = pytest.mark.parametrize("hash_", [{}, {"key": (133, -(2**63))}], ids=["fast", "strong"])


@each_hash
@pytest.mark.parametrize("dtype", dtypes_of(domain.INTEGER_OR_STRING), ids=str)
def test_buckets(rng, dtype, hash_):
    x = np.concatenate([edge_values(dtype), random_bits(rng, dtype, 300)])
    for buckets in (1, 2, 1000, 2**32 + 1, 2**63 - 1):
        assert_matches_reference("HashBucket", x, buckets=buckets, **hash_)
    for shape in [(), (0, 3), (2, 3, 4)]:
        assert_matches_reference("HashBucket", x[: np.prod(shape, dtype=int)].reshape(shape), buckets=77, **hash_)


@each_hash
def test_an_integer_is_hashed_as_its_text(rng, hash_):
    for digits in range(19):
        x = np.concatenate([10**digits + np.arange(-2, 2), rng.integers(10**digits, size=9000)])
        for subset in (x[:2], x[4:], -x, x):
            texts = subset.astype(str).astype(object)
            assert_identical(*(run_op("HashBucket", each, buckets=2**63 - 1, **hash_) for each in (subset, texts)))


@each_hash
def test_strings_of_every_length(rng, hash_):
    texts = strings(*(rng.integers(128, size=length, dtype=np.uint8).tobytes().decode() for length in range(300)))
    assert_matches_reference("HashBucket", texts, buckets=2**63 - 1, **hash_)


@pytest.mark.parametrize("dtype", ANY_DTYPES, ids=str)
def test_fingerprints(rng, dtype):
    for shape in [(5,), (0,), (0, 3), (3, 0), (2, 3, 4), *((2, length) for length in range(1, 140))]:
        x = random_bits(rng, dtype, np.prod(shape)).reshape(shape)
        assert_matches_reference("Fingerprint", x)
    assert_matches_reference("Fingerprint", edge_values(dtype))


def test_fingerprints_on_threads(rng):
    x = random_bits(rng, np.float32, 40 * 70).reshape(40, 70)
    (expected,) = run_op("Fingerprint", x)
    assert_identical(run_op("Fingerprint", np.tile(x, (200, 1)), threads=3), [np.tile(expected, 200)])


def test_a_scalar_has_no_slices():
    with pytest.raises(Exception, match="Fingerprint: x must have rank 1 or more, but is a scalar"):
        run_op("Fingerprint", np.array(1))
