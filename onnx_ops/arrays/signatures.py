"""Types for the overloads that tell a type checker what a function returns for given flags."""

from typing import Generic, Literal, TypedDict, TypeVar

import numpy as np
from numpy.typing import NDArray

Yes = Literal[True]
No = Literal[False]
Positions = NDArray[np.int64]

_Input = TypeVar("_Input")


class Order(TypedDict, total=False):
    sorted: bool
    axis: int | None


class PoolingOptions(TypedDict, Generic[_Input], total=False):
    reduction: str
    negative: str
    indices: _Input | None
    weights: _Input | None
    initial: _Input | None
