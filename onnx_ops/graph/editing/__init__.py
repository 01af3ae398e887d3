"""Loads, walks and edits a model in onnx-ir's form, knowing nothing of what its nodes compute.

This is the lowest layer: it imports no other folder of `graph/`.

loading.py       converts a ModelProto to onnx-ir's form and back
proto_types.py   carries the types that onnx-ir lacks through that round trip
tensors.py       converts tensors to and from NumPy
walking.py       lists scopes, nodes and functions, and finds opsets and schemas
links.py         relinks nodes and values, in time that doesn't depend on the graph's size
names.py         makes names that clash with no other
substitution.py  has `Editor`, which replaces nodes and removes those that become dead
"""
