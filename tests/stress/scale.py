import os

# `make stress` raises it, for a longer run.
SCALE = int(os.environ.get("ONNX_OPS_STRESS_SCALE", 1))
