import json
from pathlib import Path

import numpy as np
import onnxruntime

from onnx_ops.domain import OPERATORS
from tests.support import PROVIDER, model_of, node, session_of, tensor


def test_every_node_runs_on_the_provider_with_no_copy_between_them(tmp_path):
    nodes = [
        node("Unique", ["x"], ["values"], sorted=0),
        node("InvertPermutation", ["values"], ["inverse"]),
        node("ListDiff", ["inverse", "y"], ["rest"]),
        node("IsIn", ["rest", "y"], ["mask"]),
        node("MultiUnique", ["mask"], ["distinct"]),
        node("HashCode", ["distinct"], ["out"]),
        node("Sort", ["values"], ["ordered"]),
        node("SearchSorted", ["ordered", "y"], ["positions"]),
        node("IndexOf", ["positions", "y"], ["found"]),
        node("HashBucket", ["found"], ["buckets"], buckets=1),
        node("Fingerprint", ["buckets"], ["prints"]),
        node("TopK", ["prints", "one"], ["best", "place"]),
        node("SegmentReduce", ["best", "place", "one", "", "best"], ["pooled"]),
        node("IsInRow", ["pooled", "pooled"], ["is_there"]),
    ]
    options = onnxruntime.SessionOptions()
    options.enable_profiling = True
    options.profile_file_prefix = str(tmp_path / "profile")
    inputs = [tensor(name, np.int64, [None]) for name in "xy"]
    session = session_of(model_of(nodes, inputs, ["out", "is_there"], {"one": [1]}), options=options)
    assert session.run(None, {"x": np.array([1, 0, 1]), "y": np.array([0])}) == [32, True]
    events = json.loads(Path(session.end_profiling()).read_text())
    ran = {(each["args"]["op_name"], each["args"]["provider"]) for each in events if "provider" in each.get("args", {})}
    assert ran == {(name, PROVIDER) for name in OPERATORS}
