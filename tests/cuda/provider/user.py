"""user.py LIBRARY [FOLDER]: prints `onnx-ops info` as if that build were installed, and then JSON about a session."""

import importlib.util
import json
import sys
import warnings
from pathlib import Path


def install(library):
    spec = importlib.util.spec_from_file_location("onnx_ops._native", library.with_name("_native.abi3.so"))
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])


def main(library, folder=None):
    install(library)
    import onnx_ops.cli
    from tests.cuda.provider import device, graphs

    onnx_ops.cli.main(["info"])
    if folder:
        with warnings.catch_warnings(record=True) as caught:
            session = onnx_ops.create_session(graphs.CHAIN, device.profiling(folder), [device.CUDA_PROVIDER])
        graphs.assert_identical(session.run(None, {"x": graphs.X}), graphs.CHAIN_RESULT)
        providers = sorted({provider for _, provider in device.placements(session)})
        print(json.dumps([[str(each.message) for each in caught], providers]))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
