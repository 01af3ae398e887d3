"""Peak scratch memory, as the kernels' allocator counts it."""

from benchmarks.report import row, table, times
from benchmarks.work import ON_ONE_VECTOR, Work, dense_keys, distinct_keys, summing
from onnx_ops.arrays.kernels import run_kernel

_SIZES = (2_000_000, 20_000_000)


def _measure(name: str, works: list[Work]) -> None:
    peaks = []
    for work in works:
        outputs, stats = run_kernel(work.op, work.inputs, work.wanted, **work.attributes)
        peaks.append(stats.peak_scratch_bytes)
    data = sum(x.nbytes for x in (*work.inputs, *outputs.values()))
    row(name, *(f"{peak / 1e6:,.1f} MB" for peak in peaks), times(peaks[-1] / data))


def memory() -> None:
    table("Peak scratch memory", "Work", "2M elements", "20M elements", "Over inputs and outputs, at 20M")
    vectors = [distinct_keys(size) for size in _SIZES]
    for name, work_on in ON_ONE_VECTOR.items():
        _measure(name, [work_on(x) for x in vectors])
    _measure("InvertPermutation", [Work("InvertPermutation", [dense_keys(size)]) for size in _SIZES])
    _measure("SegmentReduce", [summing(x, x % (len(x) // 10), len(x) // 10) for x in vectors])
    _measure("HashCode", [Work("HashCode", [x]) for x in vectors])
