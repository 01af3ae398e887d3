"""Recommends to each user of a batch the best items that are not on that user's own seen list.

It is timed against several equivalent models in ops that PyTorch's own exporter converts, in two cases. In one,
each user has candidates from a large catalogue. In the other, the whole catalogue is scored, so an id is a position
and a scatter does the job with no search. Needs torch.
"""

import logging
import sys
import timeit
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

import onnx_ops

USERS, WIDTH, SEEN, K = 1000, 16, 500, 10
LARGE_CATALOGUE, CANDIDATES, SMALL_CATALOGUE = 1_000_000, 5000, 20_000
BATCHES = (1, 64)
PADDING = 0  # Fills up a short seen list. No item has this id.
ROUNDS = 15

# Takes each user's scores, items and seen list, and returns the positions of the best unseen items.
Choice = Callable[[Tensor, Tensor, Tensor], Tensor]


def best_except(scores: Tensor, is_seen: Tensor) -> Tensor:
    return scores.masked_fill(is_seen, -torch.inf).topk(K).indices


def by_comparing_all_pairs(scores: Tensor, items: Tensor, seen: Tensor) -> Tensor:
    """Compare every item with every seen item, the obvious way. `onnx_ops.torch.export` turns this into IsInRow."""
    return best_except(scores, (items[..., None] == seen[:, None, :]).any(-1))


def by_shortlist(then: Choice, scores: Tensor, items: Tensor, seen: Tensor) -> Tensor:
    """Apply `then` to the best K + SEEN items only, since at most SEEN of those can drop out."""
    short_scores, positions = scores.topk(K + SEEN, sorted=False)
    return positions.gather(1, then(short_scores, items.gather(1, positions), seen))


def by_mask(scores: Tensor, items: Tensor, seen: Tensor) -> Tensor:
    mask = torch.zeros(seen.shape[0], LARGE_CATALOGUE, dtype=torch.bool).scatter(1, seen, True)
    return best_except(scores, mask.gather(1, items))


def by_binary_search(scores: Tensor, items: Tensor, seen: Tensor) -> Tensor:
    seen, items = seen.int().sort().values, items.int()
    positions, length = torch.zeros_like(items, dtype=torch.int64), SEEN
    while length > 1:
        half = length // 2
        positions = positions + (seen[:, half:].gather(1, positions) <= items) * half
        length -= half
    return best_except(scores, seen.gather(1, positions) == items)


def by_scatter(scores: Tensor, _items: Tensor, seen: Tensor) -> Tensor:
    return scores.scatter(1, seen, -torch.inf).topk(K).indices


class Recommender(torch.nn.Module):
    def __init__(self, catalogue: int) -> None:
        super().__init__()
        self.users, self.items = torch.nn.Embedding(USERS, WIDTH), torch.nn.Embedding(catalogue, WIDTH, PADDING)
        self.choose: Choice = by_comparing_all_pairs
        self.requires_grad_(False).eval()

    def score(self, users: Tensor, items: Tensor) -> Tensor:
        scores: Tensor = (self.items(items) @ self.users(users)[:, :, None]).squeeze(2)
        return scores

    def forward(self, users: Tensor, seen: Tensor, candidates: Tensor | None = None) -> Tensor:
        if candidates is None:
            scores = self.users(users) @ self.items.weight.T
            return self.choose(scores, torch.arange(scores.shape[1]), seen)
        return candidates.gather(1, self.choose(self.score(users, candidates), candidates, seen))


def requests(model: Recommender, batch: int, with_candidates: bool) -> dict[str, Tensor]:
    """Return a batch of inputs. Each user has seen every second one of their best items, up to a random number."""
    users, catalogue = torch.randint(USERS, (batch,)), model.items.num_embeddings
    count = CANDIDATES if with_candidates else catalogue - 1
    items = torch.stack([torch.randperm(catalogue - 1)[:count] + 1 for _ in users])
    seen = items.gather(1, model.score(users, items).topk(2 * SEEN).indices[:, ::2])
    seen = seen.masked_fill(torch.arange(SEEN) > torch.randint(SEEN, (batch, 1)), PADDING)
    return {"users": users, "seen": seen[:, torch.randperm(SEEN)]} | ({"candidates": items} if with_candidates else {})


def check(model: Recommender, request: dict[str, Tensor], best: Tensor, expected: Tensor) -> None:
    """Compare the chosen items by their scores, since rounding may swap two that are nearly tied."""
    torch.testing.assert_close(model.score(request["users"], best), model.score(request["users"], expected))
    assert not (best[:, :, None] == request["seen"][:, None, :]).any()


def compare(catalogue: int, stock: dict[str, Choice], *, with_candidates: bool, path: Path | None = None) -> None:
    model = Recommender(catalogue)
    batches = [requests(model, batch, with_candidates) for batch in BATCHES]
    answers = [model(**request) for request in batches]
    example = tuple(batches[-1].values())
    options: dict[str, Any] = {"dynamic_shapes": [{0: torch.export.Dim.DYNAMIC}] * len(example), "verbose": False}

    program = onnx_ops.torch.export(model, example, path, **options)
    assert "IsInRow" in [node.op_type for node in program.model.graph]
    sessions = {"onnx-ops IsInRow": onnx_ops.create_session(program.model_proto)}
    for name, choose in stock.items():
        model.choose = choose
        exported = torch.onnx.export(model, example, **options)
        assert exported is not None
        sessions[f"stock, {name}"] = onnx_ops.create_session(exported.model_proto)

    times: dict[str, list[float]] = {name: [] for name in sessions}
    for request, expected in zip(batches, answers, strict=True):
        feeds = {name: tensor.numpy() for name, tensor in request.items()}
        for name, session in sessions.items():
            run = partial(session.run, None, feeds)
            check(model, request, torch.from_numpy(run()[0]), expected)
            times[name].append(min(timeit.repeat(run, number=1, repeat=ROUNDS)))
    print(" " * 40 + "".join(f"{f'batch of {batch}':>14}" for batch in BATCHES))
    for name, seconds in times.items():
        print(f"  {name:<38}" + "".join(f"{1000 * each:11.3f} ms" for each in seconds))


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # Each export would remark that torchvision is absent.
    warnings.simplefilter("ignore", FutureWarning)
    torch.manual_seed(0)
    print(f"The best {K} of each user's {CANDIDATES:,} candidates from {LARGE_CATALOGUE:,} items, less {SEEN} seen:")
    stock: dict[str, Choice] = {
        "all pairs": by_comparing_all_pairs,
        "TopK(k + M), then all pairs": partial(by_shortlist, by_comparing_all_pairs),
        "TopK(k + M), then binary search": partial(by_shortlist, by_binary_search),
        "binary search": by_binary_search,
        "scatter into a mask": by_mask,
    }
    compare(LARGE_CATALOGUE, stock, with_candidates=True, path=folder / "batched_recommender.onnx")
    print(f"The best {K} of all {SMALL_CATALOGUE:,} items, less {SEEN} seen:")
    compare(SMALL_CATALOGUE, {"scatter into the scores": by_scatter}, with_candidates=False)
    print("All give PyTorch's result.")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "build/models"))
