"""Plans the dispatch of a mixture of experts: which tokens each expert gets, and how its results go back.

The router is plain PyTorch, exported by PyTorch's own exporter and passed through `optimize`. It is timed beside
that export, and beside two routers that avoid the sort, which is what one would write for standard ops.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import onnx
import torch
from comparing import output_path, print_times, runner
from exporting import by_dynamo
from torch import Tensor

import onnx_ops

EXPERTS, EXPERTS_PER_TOKEN = 64, 8
BATCHES = (64, 16_384)

# An assignment sends one token to one expert. A Grouping takes each assignment's expert and each expert's load. It
# returns the assignments in the experts' order, and each assignment's position in that order.
Grouping = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


def inverse_of(permutation: Tensor) -> Tensor:
    inverse = torch.empty_like(permutation)
    inverse[permutation] = torch.arange(permutation.shape[0])
    return inverse


def by_sorting(experts: Tensor, _loads: Tensor) -> tuple[Tensor, Tensor]:
    order = experts.argsort()
    return order, inverse_of(order)


def by_stable_sorting(experts: Tensor, _loads: Tensor) -> tuple[Tensor, Tensor]:
    """Sort stably, as ONNX's TopK does, so that results can be compared. Any order within an expert is valid."""
    order = experts.argsort(stable=True)
    return order, inverse_of(order)


def by_running_counts(experts: Tensor, loads: Tensor) -> tuple[Tensor, Tensor]:
    chosen = (experts[:, None] == torch.arange(EXPERTS)).int()
    counts = chosen.cumsum(0, dtype=torch.int32).gather(1, experts[:, None]).flatten()
    positions = (loads.cumsum(0) - loads - 1).gather(0, experts) + counts
    return inverse_of(positions), positions


def by_masks(experts: Tensor, _loads: Tensor) -> tuple[Tensor, Tensor]:
    order = (torch.arange(EXPERTS)[:, None] == experts).nonzero()[:, 1]
    return order, inverse_of(order)


class Router(torch.nn.Module):
    def __init__(self, grouping: Grouping) -> None:
        super().__init__()
        self.grouping = grouping

    def forward(self, logits: Tensor) -> tuple[Tensor, ...]:
        """Return each token's weights, each expert's load, the tokens to send, and the position of each result."""
        best, chosen = logits.topk(EXPERTS_PER_TOKEN)
        experts = chosen.flatten()
        loads = torch.zeros(EXPERTS, dtype=torch.int64).scatter_add(0, experts, torch.ones_like(experts))
        order, positions = self.grouping(experts, loads)
        return best.softmax(-1), loads, order.div(EXPERTS_PER_TOKEN, rounding_mode="trunc"), positions


def export(grouping: Grouping) -> onnx.ModelProto:
    return by_dynamo(Router(grouping).eval(), [torch.zeros(5, EXPERTS)], [0])


def main() -> None:
    exported, path = export(by_sorting), output_path("expert_routing.onnx")
    onnx.save(onnx_ops.optimize(exported, report=print), path)
    exports = {
        "after optimize": runner(path),
        "as exported": runner(exported),
        "standard ops, by running counts": runner(export(by_running_counts)),
        "standard ops, by masks": runner(export(by_masks)),
    }
    router = Router(by_stable_sorting)
    torch.manual_seed(0)
    for tokens in BATCHES:
        logits = torch.randn(tokens, EXPERTS)
        runs, (weights, *plan) = {name: on(logits) for name, on in exports.items()}, router(logits)
        for run in runs.values():
            actual_weights, *actual_plan = run()
            np.testing.assert_allclose(actual_weights, weights, rtol=1e-5)
            for actual, expected in zip(actual_plan, plan, strict=True):
                np.testing.assert_array_equal(actual, expected)
        runs |= {"PyTorch": partial(Router(by_sorting), logits), "PyTorch, with a stable sort": partial(router, logits)}
        title = (
            f"{tokens:,} tokens, each to {EXPERTS_PER_TOKEN} of {EXPERTS} experts. Each export gives PyTorch's plan."
        )
        print_times(title, runs)


if __name__ == "__main__":
    main()
