"""Classifies the nodes of a graph by two layers: a weighted sum over each node's edges, and then a mean.

It is timed beside PyTorch and its own exporters, each with the pooling written in two ways. Needs torch.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from comparing import output_path, print_times, runner
from exporting import by_dynamo, by_onnx_ops, by_torchscript
from torch import Tensor, nn

import onnx_ops

WIDTH, CLASSES, EDGES_PER_NODE = 64, 16, 10
NODES = (200, 50_000)

Summing = Callable[[Tensor, Tensor, int], Tensor]  # Takes the messages, their targets and the number of nodes.


def by_index_add(messages: Tensor, targets: Tensor, count: int) -> Tensor:
    return messages.new_zeros(count, messages.shape[1]).index_add_(0, targets, messages)


def by_scatter_add(messages: Tensor, targets: Tensor, count: int) -> Tensor:
    """Sum as PyTorch Geometric does."""
    index = targets.view(-1, 1).expand_as(messages)
    return messages.new_zeros(count, messages.shape[1]).scatter_add_(0, index, messages)


class GraphNetwork(nn.Module):
    def __init__(self, summing: Summing) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.summing = summing
        self.first, self.own, self.others = (
            nn.Linear(WIDTH, WIDTH),
            nn.Linear(WIDTH, CLASSES),
            nn.Linear(WIDTH, CLASSES),
        )
        self.requires_grad_(False).eval()

    def forward(self, features: Tensor, edges: Tensor, weights: Tensor) -> Tensor:
        sources, targets, count = edges[0], edges[1], features.shape[0]
        hidden = self.summing(self.first(features).index_select(0, sources) * weights[:, None], targets, count).relu()
        degrees = self.summing(torch.ones_like(weights)[:, None], targets, count).clamp(min=1)
        means = self.summing(hidden.index_select(0, sources), targets, count) / degrees
        scores: Tensor = self.own(hidden) + self.others(means)
        return scores


def graph(nodes: int) -> list[Tensor]:
    edges = nodes * EDGES_PER_NODE
    return [torch.randn(nodes, WIDTH), torch.randint(nodes, (2, edges)), torch.rand(edges)]


def main() -> None:
    adding, scattering = GraphNetwork(by_index_add), GraphNetwork(by_scatter_add)
    example, axes = graph(7), [0, 1, 0]
    ours, stock = (
        by_onnx_ops(adding, example, axes, output_path("graph_network.onnx")),
        by_dynamo(scattering, example, axes),
    )
    # The stock exports of index_add are left out, since they lose updates to a node that has several edges.
    exports = {
        "onnx-ops, index_add": runner(ours),
        "onnx-ops, scatter_add": runner(by_onnx_ops(scattering, example, axes)),
        "stock export of scatter_add, after optimize": runner(onnx_ops.optimize(stock)),
        "standard ops, by lower": runner(onnx_ops.lower(ours)),
        "stock export of scatter_add": runner(stock),
        "stock export of scatter_add, by TorchScript": runner(by_torchscript(scattering, example, axes)),
    }
    for nodes in NODES:
        inputs = graph(nodes)
        runs, expected = {name: on(*inputs) for name, on in exports.items()}, adding(*inputs)
        for run in runs.values():
            np.testing.assert_allclose(run()[0], expected, atol=1e-4)
        runs |= {"PyTorch, index_add": partial(adding, *inputs), "PyTorch, scatter_add": partial(scattering, *inputs)}
        print_times(f"{nodes:,} nodes and {nodes * EDGES_PER_NODE:,} edges. Each export gives PyTorch's result.", runs)


if __name__ == "__main__":
    main()
