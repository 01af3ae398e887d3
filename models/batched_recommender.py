"""Recommends to each user of a batch the best items that are not on that user's own seen list.

It is timed against several equivalent models in ops that PyTorch's own exporter converts, in two cases. In one,
each user has candidates from a large catalogue. In the other, the whole catalogue is scored, so an id is a position
and a scatter does the job with no search. Needs torch.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from comparing import output_path, print_times, runner
from exporting import by_dynamo, by_onnx_ops
from torch import Tensor

USERS, WIDTH, SEEN, K = 1000, 16, 500, 10
LARGE_CATALOGUE, CANDIDATES, SMALL_CATALOGUE = 1_000_000, 5000, 20_000
BATCHES = (1, 64)
PADDING = 0  # Fills up a short seen list. No item has this id.

# Takes each user's scores, items and seen list, and returns the positions of the best unseen items.
Choice = Callable[[Tensor, Tensor, Tensor], Tensor]


def best_except(scores: Tensor, is_seen: Tensor) -> Tensor:
    return scores.masked_fill(is_seen, -torch.inf).topk(K).indices


def by_comparing_all_pairs(scores: Tensor, items: Tensor, seen: Tensor) -> Tensor:
    """Compare every item with every seen item, the obvious way. Our export has IsInRow instead."""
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
    example = list(batches[-1].values())
    exports = {"onnx-ops, all pairs": runner(by_onnx_ops(model, example, [0] * len(example), path))}
    for name, choose in stock.items():
        model.choose = choose
        exports[f"stock, {name}"] = runner(by_dynamo(model, example, [0] * len(example)))
    # The last of the stock ways is the one that suits PyTorch.
    for batch, request in zip(BATCHES, batches, strict=True):
        runs, expected = {name: on(*request.values()) for name, on in exports.items()}, model(**request)
        for run in runs.values():
            check(model, request, torch.from_numpy(run()[0]), expected)
        title = f"A batch of {batch}. Each export gives PyTorch's result."
        print_times(title, runs | {f"PyTorch, {name}": partial(model, **request)})


def main() -> None:
    torch.manual_seed(0)
    print(f"The best {K} of each user's {CANDIDATES:,} candidates from {LARGE_CATALOGUE:,} items, less {SEEN} seen:")
    stock: dict[str, Choice] = {
        "all pairs": by_comparing_all_pairs,
        "TopK(k + M), then all pairs": partial(by_shortlist, by_comparing_all_pairs),
        "binary search": by_binary_search,
        "scatter into a mask": by_mask,
        "TopK(k + M), then binary search": partial(by_shortlist, by_binary_search),
    }
    compare(LARGE_CATALOGUE, stock, with_candidates=True, path=output_path("batched_recommender.onnx"))
    print(f"The best {K} of all {SMALL_CATALOGUE:,} items, less {SEEN} seen:")
    compare(SMALL_CATALOGUE, {"scatter into the scores": by_scatter}, with_candidates=False)


if __name__ == "__main__":
    main()
