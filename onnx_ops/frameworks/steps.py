"""The log in which a conversion announces each of its steps."""

import logging

STEPS = logging.getLogger("onnx_ops.steps")
