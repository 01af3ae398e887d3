"""Runs tf2onnx for the ops that we leave to it, and keeps it from dropping or rounding anything."""
