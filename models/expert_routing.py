"""Plans the dispatch of a mixture of experts: which tokens each expert gets, and how its results go back.

The router is plain PyTorch, exported by PyTorch's own exporter and passed through `optimize`. It is timed beside
that export, and beside two routers that avoid the sort, which is what one would write for standard ops.
"""

import sys
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import torch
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
    example, dynamic = (torch.zeros(5, EXPERTS),), ({0: torch.export.Dim.DYNAMIC},)
    program = torch.onnx.export(Router(grouping).eval(), example, dynamic_shapes=dynamic, verbose=False)
    assert program is not None
    return program.model_proto


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    exported = export(by_sorting)
    onnx.save(onnx_ops.optimize(exported, report=print), folder / "expert_routing.onnx")
    sessions = {
        "after optimize": onnx_ops.create_session(folder / "expert_routing.onnx"),
        "as exported": onnx_ops.create_session(exported),
        "standard ops, by running counts": onnx_ops.create_session(export(by_running_counts)),
        "standard ops, by masks": onnx_ops.create_session(export(by_masks)),
    }
    router, rng = Router(by_stable_sorting), np.random.default_rng(0)
    for tokens in BATCHES:
        logits = rng.standard_normal((tokens, EXPERTS), np.float32)
        runs: dict[str, Callable[[], object]] = {}
        weights, *plan = router(torch.from_numpy(logits))
        for name, session in sessions.items():
            runs[name] = partial(session.run, None, {"logits": logits})
            actual_weights, *actual_plan = session.run(None, {"logits": logits})
            np.testing.assert_allclose(actual_weights, weights, rtol=1e-5)
            for actual, expected in zip(actual_plan, plan, strict=True):
                np.testing.assert_array_equal(actual, expected)
        runs["PyTorch"] = partial(Router(by_sorting), torch.from_numpy(logits))
        runs["PyTorch, with a stable sort"] = partial(router, torch.from_numpy(logits))
        print(f"{tokens:,} tokens, each to {EXPERTS_PER_TOKEN} of {EXPERTS} experts. Every model gives PyTorch's plan.")
        for name, run in runs.items():
            print(f"  {name:<34}{1000 * min(timeit.repeat(run, number=1, repeat=20)):8.3f} ms")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "build/models"))
