"""Predicts clicks as DLRM does: it pools a bag of ids for each feature, and feeds their dot products to a network.

It is timed beside PyTorch, and beside the exports of PyTorch's own two exporters. Needs torch.
"""

from functools import partial
from itertools import pairwise

import numpy as np
import torch
from comparing import output_path, print_times, runner
from exporting import by_dynamo, by_onnx_ops, by_torchscript
from torch import Tensor, nn

import onnx_ops

FEATURES, IDS, WIDTH, NUMBERS, LONGEST_BAG = 8, 100_000, 64, 13, 40
BATCHES = (64, 2048)


def network(*widths: int) -> nn.Sequential:
    return nn.Sequential(*(layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())))


class ClickModel(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.bags = nn.ModuleList(nn.EmbeddingBag(IDS, WIDTH, mode="sum") for _ in range(FEATURES))
        self.pairs = torch.tril_indices(FEATURES + 1, FEATURES + 1, -1)
        self.bottom = network(NUMBERS, 128, WIDTH)
        self.top = network(WIDTH + self.pairs.shape[1], 128, 64).append(nn.Linear(64, 1))
        for table in self.bags.parameters():
            nn.init.normal_(table, std=0.05)

    def forward(self, numbers: Tensor, offsets: Tensor, *ids: Tensor) -> Tensor:
        dense = self.bottom(numbers)
        pooled = [bag(ids[index], offsets[index]) for index, bag in enumerate(self.bags)]
        vectors = torch.stack([dense, *pooled], 1)
        products = torch.bmm(vectors, vectors.transpose(1, 2))[:, self.pairs[0], self.pairs[1]]
        return self.top(torch.cat([dense, products], 1)).sigmoid()


def requests(batch: int) -> list[Tensor]:
    """Return a batch of inputs, in which some bags are empty."""
    lengths = torch.randint(LONGEST_BAG + 1, (FEATURES, batch))
    ids = [torch.randint(IDS, (total,)) for total in lengths.sum(1).tolist()]
    return [torch.rand(batch, NUMBERS), lengths.cumsum(1) - lengths, *ids]


def main() -> None:
    torch.manual_seed(0)
    model, example, axes = ClickModel().requires_grad_(False).eval(), requests(5), [0, 1, *[0] * FEATURES]
    ours, stock = (
        by_onnx_ops(model, example, axes, output_path("click_prediction.onnx")),
        by_dynamo(model, example, axes),
    )
    exports = {
        "onnx-ops": runner(ours),
        "stock export, after optimize": runner(onnx_ops.optimize(stock)),
        "standard ops, by lower": runner(onnx_ops.lower(ours)),
        "stock export": runner(stock),
        "stock export, by TorchScript": runner(by_torchscript(model, example, axes)),
    }
    for batch in BATCHES:
        inputs = requests(batch)
        runs = {name: on(*inputs) for name, on in exports.items()}
        for run in runs.values():
            np.testing.assert_allclose(run()[0], model(*inputs), rtol=1e-4)
        print_times(
            f"A batch of {batch:,}. Each export gives PyTorch's result.", runs | {"PyTorch": partial(model, *inputs)}
        )


if __name__ == "__main__":
    main()
