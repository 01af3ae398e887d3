"""The operators' schemas for onnx's checker and shape inference, and our own checks of a model."""
