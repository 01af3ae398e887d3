"""Our hash kernels, and the hashes and crosses of converted graphs, against TensorFlow itself."""

import numpy as np
import pytest
import tensorflow as tf
from onnx import helper

import onnx_ops
from onnx_ops import domain
from onnx_ops.schemas.validation import all_nodes
from onnx_ops.tensorflow import from_function
from tests.frameworks.tensorflow_support import assert_converts, spec, words
from tests.support import FIXED_WIDTH_DTYPES, assert_identical, dtypes_of, edge_values, our_ops, random_bits, run_op

pytestmark = pytest.mark.frameworks

LONGEST = 600  # FarmHash changes its method at 4, 8, 17, 33 and 65 bytes, and then takes blocks of 64.
KEYS = [None, (0, 0), (133, 137), (-(2**63), 2**63 - 1), (-1, 0x0123456789ABCDEF)]
BUCKET_COUNTS = [1, 2, 1000, 2**20, 2**32 - 1, 2**32 + 15, 2**62, 2**63 - 1]


def text_of(rng, length):
    """`length` bytes of UTF-8, with NULs and with bytes above 127."""
    letters = "".join(map(chr, rng.choice([*range(128), 0xE9, 0x65E5, 0x1F600] + [0, 0xFF, 0xFFFD] * 9, length)))
    cut = letters.encode()[:length].decode(errors="ignore")
    return cut + "z" * (length - len(cut.encode()))


def tensorflow_buckets(text, buckets, key):
    if key is None:
        return tf.strings.to_hash_bucket_fast(text, buckets)
    return tf.strings.to_hash_bucket_strong(text, buckets, list(key))


def assert_same_buckets(x, text, key):
    for buckets in BUCKET_COUNTS:
        expected = tensorflow_buckets(text, buckets, key).numpy()
        in_a_model = run_op("HashBucket", x, buckets=buckets, **({"key": key} if key else {}))
        assert_identical([onnx_ops.hash_bucket(x, buckets, key=key), *in_a_model], [expected] * 2)


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_hash_bucket_kernel_on_strings_of_every_length(rng, key):
    x = rng.permutation(words(*(text_of(rng, length) for length in [*range(LONGEST)] * 2)))
    assert_same_buckets(x, tf.constant(x), key)


@pytest.mark.parametrize("key", KEYS[::2], ids=str)
@pytest.mark.parametrize("dtype", dtypes_of(domain.INTEGERS), ids=str)
def test_hash_bucket_kernel_on_integers_of_every_length(rng, dtype, key):
    limits = np.iinfo(dtype)
    near_powers = [sign * 10**power + step for sign in (1, -1) for power in range(20) for step in (-1, 0, 1)]
    scattered = random_bits(rng, dtype, 20_000) >> rng.integers(limits.bits, size=20_000).astype(dtype)
    edges = np.array([each for each in near_powers if limits.min <= each <= limits.max], dtype)
    x = np.concatenate([edge_values(dtype), edges, scattered])
    assert_same_buckets(x, tf.as_string(x), key)


def assert_same_fingerprints(x):
    expected = tf.fingerprint(tf.constant(x, tf.string if x.dtype == object else None, x.shape)).numpy()
    assert_identical([onnx_ops.fingerprint(x), *run_op("Fingerprint", x)], [expected.view("<i8").ravel()] * 2)


@pytest.mark.parametrize("dtype", FIXED_WIDTH_DTYPES, ids=str)
def test_fingerprint_kernel_on_rows_of_every_length(rng, dtype):
    for length in range(LONGEST // dtype.itemsize):
        assert_same_fingerprints(random_bits(rng, dtype, 11 * length).reshape(11, length))
    assert_same_fingerprints(edge_values(dtype))
    assert_same_fingerprints(random_bits(rng, dtype, 3000 * 35).reshape(3000, 5, 7))


def test_fingerprint_kernel_on_strings_of_every_length_and_count(rng):
    pool = words(*(text_of(rng, length) for length in range(LONGEST)))
    # For rows of no strings, TensorFlow gives arbitrary bytes.
    for x in pool, pool[:, None], pool.reshape(-1, 2, 3), *(rng.choice(pool, (5, count)) for count in range(1, 80)):
        assert_same_fingerprints(x)


def makes_strings(model):
    casts = (each for each in all_nodes(model) if each.op_type == "Cast")
    return any(helper.get_node_attr_value(each, "to") == helper.TensorProto.STRING for each in casts)


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64, np.uint64, np.bool_, object])
def test_buckets_convert_without_the_text_of_integers(dtype):
    def function(x):
        text = x if dtype is object else tf.as_string(x)
        return [tensorflow_buckets(text, buckets, key) for buckets, key in [(10, None), (2**63 - 1, KEYS[3])]]

    x = edge_values(dtype)
    signature = [spec(tf.string if dtype is object else dtype)]
    extensions = [helper.make_opsetid(onnx_ops.DOMAIN, 1)]
    model = assert_converts(function, signature, [[x], [x[:0]]], extra_opset=extensions)
    assert (our_ops(model), makes_strings(model)) == (["HashBucket"] * 2, False)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64, np.uint64])
def test_the_text_of_integers_stays_where_it_is_read(dtype):
    def function(x):
        text = tf.as_string(x)
        return text, tensorflow_buckets(text, 99, None), tensorflow_buckets("id " + text, 99, None)

    assert_converts(function, [spec(dtype)], [[edge_values(dtype)]])


@pytest.mark.parametrize(
    ("dtype", "form"), [(tf.int64, {"width": 3}), (tf.int64, {"fill": "+"}), (tf.float32, {"shortest": True})]
)
def test_other_text_than_the_plain_decimal_is_refused(dtype, form):
    with pytest.raises(ValueError, match=r"AsString \(node 'AsString'\): (ONNX has no width|.* no exponent)"):
        from_function(lambda x: tensorflow_buckets(tf.as_string(x, **form), 10, None), [spec(dtype)])


def test_the_hash_of_onnxruntime_extensions_is_refused_even_if_asked_for():
    asked = {"StringToHashBucketFast": onnx_ops.DOMAIN}
    with pytest.raises(ValueError, match=r"StringToHashBucketFast .* other buckets than TensorFlow"):
        from_function(lambda x: tensorflow_buckets(x, 10, None), [spec(tf.string)], custom_ops=asked)


@pytest.mark.parametrize(("dtype", "opset"), [(np.float32, 11), (np.int64, None), (object, None)])
def test_fingerprints_convert_as_bytes_and_as_integers(rng, dtype, opset):
    def function(x):
        return tf.fingerprint(x), *(tf.bitcast(tf.fingerprint(x[:, 0]), word) for word in (tf.int64, tf.uint64))

    cases = [[random_bits(rng, dtype, rows * 3).reshape(rows, 3)] for rows in (0, 1, 40)]
    assert_converts(function, [spec(tf.string if dtype is object else dtype, None, 3)], cases, opset=opset)


def without_key(columns, buckets, is_strong=False):
    lists = {"indices": [], "values": [], "shapes": [], "dense_inputs": columns}
    return tuple(tf.raw_ops.SparseCrossHashed(**lists, num_buckets=buckets, strong_hash=is_strong, salt=[1, 2]))


CROSSES = {
    "sparse": lambda a, b, c: [tf.sparse.cross_hashed([a, b, c], 1000), tf.sparse.cross_hashed([b], hash_key=-5)],
    "dense": lambda a, b, c: tf.sparse.to_dense(tf.sparse.cross_hashed([c, a, b], 2**40 + 1, 7)),
    "ragged": lambda a, b, c: [tf.ragged.cross_hashed([a, b, c], 77), tf.ragged.cross_hashed([b, a], 0, 2**64 - 3)],
    "without a key": lambda a, b, c: [without_key([a, b], 1000), without_key([b], 0)],
}


@pytest.mark.parametrize("name", CROSSES)
def test_crosses_of_dense_columns(rng, name):
    def columns(rows, widths):
        pools = [np.append(edge_values(dtype), random_bits(rng, dtype, 50)) for dtype in (np.int64, object, np.int32)]
        return [rng.choice(pool, (rows, width)) for pool, width in zip(pools, widths, strict=True)]

    cases = [columns(200, (1, 1, 1)), columns(9, (2, 3, 4)), columns(3, (2, 0, 1)), columns(0, (2, 2, 2))]
    signature = [spec(dtype, None, None) for dtype in (tf.int64, tf.string, tf.int32)]
    model = assert_converts(CROSSES[name], signature, cases)
    assert "ScatterND" not in {each.op_type for each in all_nodes(model)}


@pytest.mark.parametrize(
    ("function", "opset", "reason"),
    [
        (lambda x: tf.sparse.cross_hashed([x, x]), 17, "needs opset 18"),
        (lambda x: without_key([x, x], 9, is_strong=True), None, "strong_hash false"),
    ],
)
def test_other_crosses_are_refused(function, opset, reason):
    with pytest.raises(ValueError, match=f"Cross.*{reason}"):
        from_function(function, [spec(tf.int64, None, 2)], opset=opset)
