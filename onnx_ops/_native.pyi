from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import NDArray

LIBRARY_NAME: str

class MixedObjectsError(TypeError): ...

def run(
    op_name: bytes,
    element_type: int,
    inputs: Sequence[tuple[tuple[int, ...], int | None, NDArray[Any]] | None],
    make: Callable[[int, list[int]], NDArray[Any]],
    wanted_outputs: int,
    workers: int,
    attributes: dict[str, Any],
    seed: int = 0,
    loop_seconds: list[float] | None = None,
) -> tuple[dict[int, NDArray[Any]], int, int]: ...
def collect_strings(items: Sequence[Any], out: NDArray[Any]) -> bool: ...
def usable_processors() -> int: ...
def instruction_set() -> str: ...
def cuda_architectures() -> str | None: ...
def why_cuda_is_unusable() -> str | None: ...
