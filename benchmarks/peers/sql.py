"""DuckDB, on tables of its own, for the work that one query does."""

from collections.abc import Callable
from typing import Any

import duckdb
import pyarrow as pa

from benchmarks.work import Work

_QUERIES = {
    "IsIn": "SELECT v IN (SELECT v FROM t1) FROM t0",
    "ListDiff": "SELECT v FROM t0 WHERE v NOT IN (SELECT v FROM t1)",
    "MultiUnique": "SELECT count(DISTINCT v) = count(*) FROM t0",
    "Unique": "SELECT DISTINCT * FROM t0 ORDER BY ALL",
    "Sort": "SELECT rowid FROM t0 ORDER BY v",
}


def _tables(work: Work) -> list[pa.Table]:
    if work.op == "MultiUnique":
        return [pa.table({"v": pa.chunked_array(map(pa.array, work.inputs))})]
    if "axis" in work.attributes:
        return [pa.table({f"v{number}": column for number, column in enumerate(work.inputs[0].T)})]
    return [pa.table({"v": x}) for x in work.inputs]


def query_for(work: Work) -> Callable[[], Any] | None:
    only_sorted_values = work.outputs == (0,) and work.attributes.get("sorted", 1)
    if work.op not in _QUERIES or not (only_sorted_values if work.op == "Unique" else work.inputs[0].ndim == 1):
        return None
    connection = duckdb.connect()
    for number, table in enumerate(_tables(work)):
        connection.from_arrow(table).create(f"t{number}")

    def run() -> Any:
        result = connection.sql(_QUERIES[work.op]).to_arrow_table()
        return result if "axis" in work.attributes else result[0][0].as_py() if work.op == "MultiUnique" else result[0]

    return run
