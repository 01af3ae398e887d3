"""Handles datetime64 and timedelta64, which the kernels see as int64 counts of a common unit."""

import datetime
from collections.abc import Collection
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

TIME_KINDS = "Mm"
TIME_SCALARS = (np.datetime64, np.timedelta64, datetime.date, datetime.timedelta)

_DAYS = np.dtype("M8[D]")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "D": 86400, "W": 7 * 86400, "M": 31 * 86400, "Y": 12 * 31 * 86400}
# The length of each unit, with every month as long as the longest.
_ATTOSECONDS = {unit: seconds * 10**18 for unit, seconds in _SECONDS.items()} | {
    unit: 1000**power for power, unit in enumerate(("as", "fs", "ps", "ns", "us", "ms"))
}


def as_numpy_time(item: Any) -> Any:
    if isinstance(item, np.generic):
        return item
    if hasattr(item, "to_numpy"):
        return item.to_numpy()  # pandas' subclasses have nanoseconds, which NumPy's constructors drop.
    if isinstance(item, datetime.timedelta):
        # Given the object, NumPy would let the count of microseconds wrap round.
        return np.timedelta64(item // datetime.timedelta(microseconds=1), "us")
    if isinstance(item, datetime.datetime) and item.tzinfo:
        return np.datetime64(item.replace(tzinfo=None)) - np.timedelta64(item.utcoffset() or 0, "us")
    return np.datetime64(item)


def common_unit(dtypes: Collection[np.dtype[Any]]) -> np.dtype[Any] | None:
    """Return the time type whose unit divides the units of all these types, or None."""
    if len({dtype.kind for dtype in dtypes}) > 1:
        return None
    by_calendar = {dtype for dtype in dtypes if _is_by_calendar(dtype)}
    if by_calendar and len(by_calendar) < len(set(dtypes)):
        # NumPy would count months in weeks, but a month can start on any day.
        dtypes = [_DAYS if dtype in by_calendar else dtype for dtype in dtypes]
    try:
        return reduce(np.promote_types, dtypes)
    except (TypeError, OverflowError):
        return None


def _is_by_calendar(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "M" and np.datetime_data(dtype)[0] in ("Y", "M")


def _attoseconds(dtype: np.dtype[Any]) -> int:
    unit, count = np.datetime_data(dtype)
    return _ATTOSECONDS[unit] * count


def in_unit(times: NDArray[Any], dtype: np.dtype[Any]) -> tuple[NDArray[Any], bool]:
    """Return the times in a finer unit, with NaT for any that overflow it, and whether they all fit."""
    if times.dtype == dtype or np.datetime_data(times.dtype)[0] == "generic":
        return times.astype(dtype, copy=False), True
    if _is_by_calendar(times.dtype) and not _is_by_calendar(dtype) and dtype != _DAYS:
        days, fit_days = in_unit(times, _DAYS)
        converted, fit = in_unit(days, dtype)
        return converted, fit_days and fit
    # A cast that overflows wraps round or raises, by NumPy's version. NaT's absolute value is negative, so it passes.
    largest = np.iinfo(np.int64).max * _attoseconds(dtype) // _attoseconds(times.dtype)
    overflows = np.abs(times.view(np.int64)) > largest
    return np.where(overflows, np.array("NaT", times.dtype), times).astype(dtype), not overflows.any()


def without_nat(times: NDArray[Any]) -> NDArray[Any]:
    """Return the times other than NaT. If any is dropped, the result is flat."""
    missing = np.isnat(times)
    return times[~missing] if missing.any() else times


def with_nat_last(times: NDArray[Any]) -> NDArray[np.int64]:
    """Return int64 sort keys: each count minus 1, so that NaT, the lowest integer, wraps round to the highest."""
    return np.asarray(np.subtract(times.view(np.int64), 1))


def from_nat_last(keys: NDArray[np.int64], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Return the times whose sort keys `with_nat_last` gave."""
    return (keys + 1).view(dtype)
