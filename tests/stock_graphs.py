"""Graphs from the stock exporters, with the outputs of the frameworks they came from."""

import json

import numpy as np

from tests.support import DATA

FOLDER = DATA / "graphs"
ENTRIES = {entry["file"]: entry for entry in json.loads((FOLDER / "index.json").read_text())["graphs"]}


def assert_gives_recorded_outputs(session, file):
    entry = ENTRIES[file]
    with np.load(FOLDER / entry["data"]) as archive:
        arrays = {name: array.astype(object) if array.dtype.kind == "U" else array for name, array in archive.items()}
    feeds = {name: arrays[f"input_{index}"] for index, name in enumerate(entry["inputs"])}
    wanted = {port.name for port in session.get_inputs()}
    outputs = session.run(entry["outputs"], {name: array for name, array in feeds.items() if name in wanted})
    for index, actual in enumerate(outputs):
        expected = arrays[f"output_{index}"]
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if expected.dtype == np.float32:
            np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)
        else:
            np.testing.assert_array_equal(actual, expected)
