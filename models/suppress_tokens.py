"""Exports transformers' SuppressTokensLogitsProcessor at the size that Whisper uses it.

PyTorch's own exporter refuses its `torch.isin`. Needs torch and transformers.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from transformers import SuppressTokensLogitsProcessor

import onnx_ops

VOCABULARY, SUPPRESSED = 51_865, 90


class Suppress(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        tokens = np.random.default_rng(0).choice(VOCABULARY, SUPPRESSED, replace=False)
        self.processor = SuppressTokensLogitsProcessor(tokens.tolist())

    def forward(self, scores: torch.Tensor) -> torch.Tensor:
        return self.processor(None, scores)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    path, module = folder / "suppress_tokens.onnx", Suppress().eval()
    onnx_ops.torch.export(module, (torch.randn(2, VOCABULARY),), path, dynamic_shapes=({0: "batch"},), verbose=False)

    scores = torch.randn(5, VOCABULARY)
    (result,) = onnx_ops.create_session(path).run(None, {"scores": scores.numpy()})
    np.testing.assert_array_equal(result, module(scores))
    print(f"{np.isinf(result[0]).sum()} of {VOCABULARY:,} tokens suppressed, as with PyTorch")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "build/models"))
