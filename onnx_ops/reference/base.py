"""What the reference operators share: their base class, and the domain's equality and order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx.reference.op_run import OpRun

from onnx_ops.domain import DOMAIN

Array = NDArray[Any]


def values_of(x: Array) -> list[Any]:
    """Return the elements as Python values, which compare as the domain's do: -0 equals 0, and NaN equals nothing."""
    if x.dtype.kind in "OUST":
        return [text.encode() if isinstance(text, str) else text for text in x.ravel().tolist()]
    with np.errstate(invalid="ignore"):
        exact = x if x.dtype.kind in "biu" else x.astype(np.float64)
    values: list[Any] = exact.ravel().tolist()
    return values


def order_key(value: Any) -> tuple[int, Any]:
    """Return a sort key that puts NaN last."""
    return (0, value) if value == value else (1, 0)


class Op(OpRun):
    op_domain = DOMAIN

    def named_outputs(self, *outputs: Array) -> tuple[Array, ...]:
        """Return only as many outputs as the node lists."""
        return outputs[: len(self.onnx_node.output)]
