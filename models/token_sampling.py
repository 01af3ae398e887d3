"""Samples the next token from a language model's logits, with transformers' own top-k and top-p filters.

It is timed beside PyTorch, and beside the exports of PyTorch's own two exporters. With top-k, it is also timed
beside a model that is rewritten to work on that shortlist alone. Needs torch and transformers.
"""

from functools import partial

import numpy as np
import torch
from comparing import output_path, print_times, runner
from exporting import by_dynamo, by_onnx_ops, by_torchscript
from torch import Tensor
from transformers import LogitsProcessor, TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

VOCABULARY, KEPT = 150_000, 50
BATCHES = (1, 16)
FILTERS = {
    "top-k": [TopKLogitsWarper(KEPT)],
    "top-p": [TopPLogitsWarper(0.9)],
    "top-k and top-p": [TopKLogitsWarper(KEPT), TopPLogitsWarper(0.9)],
}


class Sampler(torch.nn.Module):
    def __init__(self, filters: list[LogitsProcessor]) -> None:
        super().__init__()
        self.steps = [TemperatureLogitsWarper(0.8), *filters]
        self.eval()

    def forward(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        for step in self.steps:
            logits = step(None, logits)
        probabilities = logits.softmax(-1)
        return torch.multinomial(probabilities, 1), probabilities


class ShortlistSampler(Sampler):
    """Does all the work after top-k on those few tokens, as one would write it for speed."""

    def forward(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        best, tokens = logits.topk(KEPT)
        choice, probabilities = super().forward(best)
        return tokens.gather(1, choice), torch.zeros_like(logits).scatter(1, tokens, probabilities)


def check(tokens: np.ndarray, probabilities: np.ndarray, expected: Tensor) -> None:
    """Rounding in the running total may move the cut of top-p by a few of the least likely tokens."""
    assert np.abs(probabilities - expected.numpy()).sum(-1).max() < 1e-3
    assert np.take_along_axis(probabilities, tokens, -1).all()


def main() -> None:
    torch.manual_seed(0)
    example = [torch.randn(2, VOCABULARY)]
    for name, filters in FILTERS.items():
        model = Sampler(filters)
        exports = {
            "onnx-ops": runner(by_onnx_ops(model, example, [0], output_path("token_sampling.onnx"))),
            "stock export": runner(by_dynamo(model, example, [0])),
            "stock export, by TorchScript": runner(by_torchscript(model, example, [0])),
        }
        if isinstance(filters[0], TopKLogitsWarper):
            shortlist = ShortlistSampler(filters[1:])
            exports["rewritten for a shortlist, onnx-ops"] = runner(by_onnx_ops(shortlist, example, [0]))
            exports["rewritten for a shortlist, stock export"] = runner(by_dynamo(shortlist, example, [0]))
        for batch in BATCHES:
            logits = 3 * torch.randn(batch, VOCABULARY)
            runs = {way: on(logits) for way, on in exports.items()}
            for run in runs.values():
                check(*run(), model(logits)[1])
            title = f"{name}, a batch of {batch}. Each export gives PyTorch's probabilities."
            print_times(title, runs | {"PyTorch": partial(model, logits)})


if __name__ == "__main__":
    main()
