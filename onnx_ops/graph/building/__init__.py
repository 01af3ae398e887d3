"""Makes new nodes for the rules, the lowerings, the repairs and the converters.

It imports only `analysis/` and `editing/`. A parameter named `op` is always a `Builder`.

tape.py               has `Tape`, which records nodes, tracks their types and turns numbers into constants
builder.py            has `Builder`, a `Tape` with common steps, each in the form that its opset has
arithmetic.py         builds division, shifts and random integers as the frameworks define them
special_functions.py  builds log1p, expm1, erfc and other functions that ONNX lacks
scans.py              builds prefix scans that ONNX has no op for
shape_barriers.py     hides a tensor's declared shape from the runtime
"""
