"""Proves types, shapes and other facts of a model's values. It builds no node, and imports only `editing/`.

`inference` drives one forward pass. It gives each value a type and a shape, and then has `propagation` fill in the
value's `facts` record. For that, `propagation` asks `symbolic_shapes` for the tensor's lengths, and `symbolic_values`
for its elements. Both answer in the numbers of `symbolic_int`. Rules only read the record, through `facts`.

The forward pass:
    inference.py        visits the nodes in order, through subgraphs and functions
    node_types.py       infers the types and shapes of one node's outputs, by its schema
    control_flow.py     does the same for If, Loop, Scan and SequenceMap
    declarations.py     finds the declared shapes that say more than is proved
    facts.py            defines the record of a value, and the queries on it
    propagation.py      computes that record from those of the node's inputs
    symbolic_shapes.py  expresses a tensor's lengths and size in the lengths of earlier tensors
    symbolic_values.py  does the same for the elements of a small integer tensor, such as a shape
    symbolic_int.py     defines those expressions: polynomials in unknown lengths

Computed on demand, by looking back from a value:
    ranges.py           bounds the elements of an integer tensor
    emptiness.py        finds the tensors that are empty together
    expansions.py       finds the tensors that only repeat a scalar or a vector
    ancestors.py        folds a property over a value's ancestors, and memoises it

Recognisers of the nodes that `building/` makes to pass a tensor on unchanged:
    checks.py           recognises a run-time check
    barriers.py         recognises a shape barrier
"""
