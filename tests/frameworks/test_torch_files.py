"""`onnx-ops convert` on the files that PyTorch saves."""

import io
import json
import os
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
import transformers
from torch.export import Dim

import onnx_ops
from onnx_ops.version import metadata_of
from tests.cli.conftest import cli as cli

BATCH = {0: Dim.AUTO}
PROGRAM, EXAMPLES = "m/models/model.json", "m/data/sample_inputs/model.pt"
WEIGHTS = "m/data/weights/model_weights_config.json"


class Ranker(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.towers = torch.nn.ModuleDict({"user tower": torch.nn.Linear(3, 2)})
        self.blocked = torch.tensor([3])

    def forward(self, batch, mode, *, ids):
        x = batch["user x"]
        score = self.towers["user tower"](x) if x.shape[0] % 2 == 0 and mode == "fast" else x
        return {"score": score.masked_fill(score > 9, -torch.inf), "kept": onnx_ops.torch.list_diff(ids, self.blocked)}


class Control(torch.nn.Module):
    def forward(self, x, ids):
        with torch.no_grad():
            half = x[: x.shape[0] // 2] * x.shape[0] ** 0.5
        chosen = torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x.cos(), (x,))
        return torch.einsum("ab,cb->ac", half, chosen), None, torch.vmap(torch.isin)(ids, ids + 2)


def save(model, *args, **options):
    torch.export.save(torch.export.export(model.eval(), args, **options), "m.pt2")


@pytest.fixture
def ranker(cli):
    model = Ranker()
    shapes = {"batch": {"user x": BATCH}, "mode": None, "ids": BATCH}
    save(model, {"user x": torch.ones(4, 3)}, "fast", kwargs={"ids": torch.arange(5)}, dynamic_shapes=shapes)
    return model


def edit(changes):
    with zipfile.ZipFile("m.pt2") as archive:
        records = {name: archive.read(name) for name in archive.namelist()}
    for name, change in changes.items():
        before, records[name] = records.get(name), change(records.get(name))
        assert records[name] != before
    with zipfile.ZipFile("m.pt2", "w") as archive:
        for name, record in records.items():
            archive.writestr(name, record)


def replacing(old, new):
    return lambda record: record.replace(old.encode(), new.encode())


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_program_keeps_its_results_and_its_guards(cli, ranker, device):
    if device == "cuda":
        edit(dict.fromkeys((PROGRAM, WEIGHTS), replacing('"cpu", "index": null', '"cuda", "index": 0')))
    Path("feeds.json").write_text('{"batch_user_x": [[1, 2, 3], [4, 5, 6]], "ids": [9007199254740993, 3]}')
    assert cli("convert m.pt2 -o m.onnx --verify feeds.json").startswith("verified: same results")
    session, x, ids = onnx_ops.create_session("m.onnx"), torch.randn(6, 3), torch.tensor([5, 3, 9])
    score, kept = session.run(["score", "kept"], {"batch_user_x": x.numpy(), "ids": ids.numpy()})
    np.testing.assert_allclose(score, ranker({"user x": x}, "fast", ids=ids)["score"].detach(), atol=1e-6)
    assert kept.tolist() == [5, 9]
    with pytest.raises(Exception, match="the export holds only if"):
        session.run(None, {"batch_user_x": x[:3].numpy(), "ids": ids.numpy()})
    converted = onnx.load("m.onnx")
    assert (converted.producer_name, metadata_of(converted)["onnx_ops.version"]) == ("pytorch", onnx_ops.__version__)


def test_control_flow_and_arithmetic_on_lengths(cli):
    save(Control(), torch.ones(6, 2), torch.arange(6).view(2, 3), dynamic_shapes=(BATCH, None))
    assert "verified" in cli("convert m.pt2 -o m.onnx --verify x=[[1,2],[3,4],[5,6],[7,8]] ids=[[1,3,4],[0,0,2]]")


def test_outputs_in_a_class_of_another_library(cli):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    save(
        transformers.BertForSequenceClassification(transformers.BertConfig(vocab_size=9, **sizes)),
        torch.ones(1, 3).long(),
    )
    edit({PROGRAM: replacing("transformers.modeling_outputs", "not_installed")})
    assert "output logits: float32[1, 2]" in cli("convert m.pt2 -o m.onnx --verify [[1,2,3]]")


class MakesFolder:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def pickled(_):
    torch.save(MakesFolder(), buffer := io.BytesIO())
    return buffer.getvalue()


CODE = "__import__('os').mkdir('ran')"
FACTORY = {"default_factory_module": "runs_on_import", "default_factory_name": "x", "dict_context": ["user x"]}
WITH_CODE = {
    "a pickled weight": {
        WEIGHTS: replacing('"use_pickle": false', '"use_pickle": true'),
        "m/data/weights/weight_0": pickled,
    },
    "pickled weights": {"m/data/weights/model.pt": pickled},
    "a formula": {PROGRAM: replacing('"expr_str": "', f'"expr_str": "{CODE} or ')},
    "a formula in a string": {PROGRAM: replacing('"expr_str": "', f'"expr_str": "Max(\\"{CODE} or 0\\", 0) + ')},
    "a guard": {PROGRAM: replacing('"guards_code": ["', f'"guards_code": ["{CODE} or True", "')},
    "a constant input": {PROGRAM: replacing('"fast"', f"\"fast' or {CODE} or '\"")},
    "a container": {
        PROGRAM: replacing(
            json.dumps('"builtins.dict", "context": "[\\"user x\\"]"')[1:-1],
            json.dumps(f'"collections.defaultdict", "context": {json.dumps(FACTORY)}')[1:-1],
        )
    },
}


@pytest.mark.parametrize("where", WITH_CODE)
def test_code_that_pytorch_would_run_is_refused(cli, ranker, where, tmp_path, monkeypatch):
    Path("runs_on_import.py").write_text(CODE)
    monkeypatch.syspath_prepend(tmp_path)
    edit(WITH_CODE[where])
    cli("convert m.pt2 -o m.onnx", fails="it could run code as it loads")
    assert not Path("ran").exists()
    for mode in ("fast", "slow"):
        with suppress(Exception):
            torch.export.load("m.pt2").module()({"user x": torch.ones(4, 3)}, mode, ids=torch.arange(5))
    assert Path("ran").exists()


def test_the_pickle_of_the_examples_is_never_read(cli, ranker):
    edit({EXAMPLES: pickled})
    cli("convert m.pt2 -o m.onnx")
    assert not Path("ran").exists()
    with suppress(Exception):
        torch.export.load("m.pt2")
    assert Path("ran").exists()


@pytest.mark.parametrize("op", ["torch.os.mkdir", "torch.ops.aten.from_file.default", "torch.ops.mine.linear.default"])
def test_only_ops_on_tensors_are_called(cli, ranker, op):
    edit({PROGRAM: replacing("torch.ops.aten.linear.default", op)})
    cli("convert m.pt2 -o m.onnx", fails=f"it calls {op}, which")


@pytest.mark.parametrize("name", ['"mode"', '"linear"', "user tower", "user x"])
def test_names_that_go_into_generated_code_are_plain(cli, ranker, name):
    edit({PROGRAM: replacing(name, f"{name[:3]}(){name[3:]}")})
    cli("convert m.pt2 -o m.onnx", fails="where PyTorch would evaluate it")


def test_other_files_and_other_ops(cli):
    torch.save(torch.nn.Linear(3, 2).state_dict(), "weights.pth")
    cli("convert weights.pth -o m.onnx", fails="a file from torch.save, which could run code")
    torch.jit.save(torch.jit.trace(torch.nn.Linear(3, 2), torch.ones(3)), "script.pt")
    cli("convert script.pt -o m.onnx", fails="a TorchScript archive")

    class Mode(torch.nn.Module):
        def forward(self, x):
            return x.mode().values

    save(Mode(), torch.ones(3))
    cli("convert m.pt2 -o m.onnx", fails="m.pt2: cannot export the program: No ONNX function found for")
    edit({PROGRAM: lambda record: record[:-9]})
    cli("convert m.pt2 -o m.onnx", fails="m.pt2: PyTorch cannot load it")
