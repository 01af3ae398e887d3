"""Hashes, on NumPy arrays."""

from collections.abc import Sequence

import numpy as np

from onnx_ops.arrays.intake import Values, as_operand
from onnx_ops.arrays.kernels import run_kernel
from onnx_ops.arrays.operands import Array
from onnx_ops.arrays.options import as_choice, as_count, as_key
from onnx_ops.arrays.signatures import Positions
from onnx_ops.arrays.times import TIME_KINDS


def _as_hashed(op_name: str, x: Values) -> Array:
    array = as_operand(op_name, x).array
    return array.view(np.int64) if array.dtype.kind in TIME_KINDS else array


def hash_bucket(x: Values, buckets: int, *, key: Sequence[int] | None = None) -> Positions:
    """Return each element's hash bucket, as TensorFlow's `to_hash_bucket_fast` and Keras' `Hashing` choose it.

    Parameters
    ----------
    x : array_like
        Integers or strings, of any shape. An integer is hashed as its decimal text.
    buckets : int
        The number of buckets, 1 or more.
    key : pair of int, optional
        Keras' `salt`: two 64-bit words, signed or unsigned. The buckets are then those of `to_hash_bucket_strong`.

    Returns
    -------
    y : ndarray of int64
        The buckets, in the shape of `x`.

    Raises
    ------
    TypeError
        `x` has another type.
    ValueError
        `buckets` or `key` is out of range.

    Examples
    --------
    >>> onnx_ops.hash_bucket(["Hello", "TensorFlow", "2.x"], 3)
    array([0, 2, 2])
    >>> onnx_ops.hash_bucket([42], 1000) == onnx_ops.hash_bucket(["42"], 1000)
    array([ True])
    """
    buckets, key = as_count("HashBucket", "buckets", buckets), as_key("HashBucket", key)
    operand = as_operand("HashBucket", x)
    array = operand.array if operand.is_typed or operand.array.size else operand.array.astype(np.int64)
    return run_kernel("HashBucket", [array], buckets=buckets, key=key)[0][0]


def fingerprint(x: Values) -> Positions:
    """Return a well-mixed hash of each slice along axis 0, with the bytes of `tf.fingerprint`. It is not secure.

    Parameters
    ----------
    x : array_like
        Values, of rank 1 or more. Their bytes are hashed, so int32 and int64 give different results.

    Returns
    -------
    fingerprints : ndarray of int64
        One for each slice. They are the same on every machine and in every release.

    Raises
    ------
    TypeError
        `x` has a type that the op doesn't take.
    ValueError
        `x` is a scalar.

    Notes
    -----
    A list's type is inferred from its values, so pass an array if that type could vary.

    Examples
    --------
    >>> first, second, third = onnx_ops.fingerprint([[1, 2], [2, 1], [1, 2]]).tolist()
    >>> first == third != second
    True
    """
    return run_kernel("Fingerprint", [_as_hashed("Fingerprint", x)])[0][0]


def hash_code(x: Values, *, algorithm: str = "tree") -> int:
    """Return libnd4j's checksum of all the elements, in C order.

    Collisions are easy to find, so prefer `fingerprint` unless you need libnd4j's values.

    Parameters
    ----------
    x : array_like
        Numbers or bools, of any shape. The shape is ignored.
    algorithm : {"tree", "legacy"}, default "tree"
        "legacy" gives the values of libnd4j from 2019 to at least 2021. It ignores most elements past the 32nd.

    Returns
    -------
    hash : int
        A signed 64-bit integer, which is the same on every machine and in every release.

    Raises
    ------
    TypeError
        `x` has another type.
    ValueError
        `algorithm` is unknown.

    Examples
    --------
    >>> onnx_ops.hash_code([1, 2])
    994
    """
    algorithm = as_choice("HashCode", "algorithm", algorithm)
    return int(run_kernel("HashCode", [_as_hashed("HashCode", x)], algorithm=algorithm)[0][0])
