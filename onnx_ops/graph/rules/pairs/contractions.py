"""Reads MatMul, Gemm and Einsum alike, as a sum of products along one axis."""

from collections.abc import Iterator
from dataclasses import dataclass

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import attribute, operand, rank_of
from onnx_ops.graph.building.builder import Builder

PRODUCTS = ("MatMul", "Gemm", "Einsum")


@dataclass(frozen=True)
class Contraction:
    """Two operands, with a letter for each axis as in Einsum."""

    x: ir.Value
    x_axes: str
    weights: ir.Value
    weight_axes: str
    output_axes: str

    @property
    def summed(self) -> str:
        return "".join(each for each in self.x_axes if each not in self.output_axes)


def _subscripts(node: ir.Node, left: int, right: int) -> tuple[str, str, str] | None:
    batch = "".join(map(chr, range(0x100, 0x100 + max(left, right))))
    if node.op_type == "Gemm":
        return "ki" if attribute(node, "transA", 0) else "ik", "jk" if attribute(node, "transB", 0) else "kj", "ij"
    if node.op_type == "MatMul":
        a, b = (batch + "ik")[-left:], (batch + "kj")[-right:] if right > 1 else "k"
        return a, b, max(a[:-2], b[:-2], key=len) + a[-2:-1] + b[-1].strip("k")
    operands, arrow, output = attribute(node, "equation", "").replace(" ", "").partition("->")
    if not arrow or operands.count(",") != 1:
        return None
    a, b = (
        text.replace("...", batch[len(batch) - (rank - len(text) + 3) :])
        for text, rank in zip(operands.split(","), (left, right), strict=True)
    )
    return a, b, output.replace("...", "".join(each for each in batch if each in a + b))


def contractions_of(node: ir.Node) -> Iterator[Contraction]:
    """Yield the node with each operand as `x`, if the two share the one axis that is summed."""
    if node.op_type == "Einsum" and len(node.inputs) != 2:
        return
    left, right = operand(node), operand(node, 1)
    if (
        not rank_of(left)
        or not rank_of(right)
        or not (found := _subscripts(node, rank_of(left) or 0, rank_of(right) or 0))
    ):
        return
    a, b, output = found
    is_plain = [len(a), len(b)] == [rank_of(left), rank_of(right)] and all(
        len(set(each)) == len(each) for each in found
    )
    summed = set(a + b) - set(output)
    if (
        is_plain
        and left.dtype == right.dtype
        and len(summed) == 1
        and summed <= set(a) & set(b)
        and set(output) <= set(a + b)
    ):
        yield Contraction(left, a, right, b, output)
        yield Contraction(right, b, left, a, output)


def scaled_and_shifted(op: Builder, node: ir.Node, product: ir.Value) -> ir.Value:
    """Apply what a Gemm does beyond its product."""
    if node.op_type != "Gemm":
        return product
    alpha, beta = attribute(node, "alpha", 1), attribute(node, "beta", 1)
    product = product if alpha == 1 else op.Mul(product, alpha)
    if not any(node.inputs[2:]) or beta == 0:
        return product
    return op.Add(product, operand(node, 2) if beta == 1 else op.Mul(operand(node, 2), beta))
