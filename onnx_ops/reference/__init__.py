"""The operators in plain NumPy and Python, written to be read. They share no code with the kernels.

Use them with `onnx.reference.ReferenceEvaluator(model, new_ops=onnx_ops.reference.OPS)`.
"""

from onnx.reference.op_run import OpRun

from onnx_ops.reference.checksum import HashCode
from onnx_ops.reference.hashing import Fingerprint, HashBucket
from onnx_ops.reference.ordering import InvertPermutation, Sort, TopK
from onnx_ops.reference.rows import IndexOf, IsInRow, SearchSorted
from onnx_ops.reference.segments import SegmentReduce
from onnx_ops.reference.sets import IsIn, ListDiff, MultiUnique, Unique

__all__ = ["OPS"]

OPS: list[type[OpRun]] = [
    *(ListDiff, InvertPermutation, HashCode, MultiUnique, IsIn, Unique),
    *(IsInRow, IndexOf, SearchSorted, Sort, HashBucket, Fingerprint, TopK, SegmentReduce),
]
