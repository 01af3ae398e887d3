"""A file that a command can't take is named for what it is. tests/frameworks has those that need a framework."""

import gzip
import os
import pickle
import shutil
import tarfile
import zipfile
import zlib
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from tests.stock_graphs import FOLDER
from tests.support import DATA


def write(content):
    return lambda path: path.write_bytes(content)


def write_ort(path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(path)
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    onnxruntime.InferenceSession(FOLDER / "torch_unique.onnx", options)


def write_tar(path):
    with tarfile.open(path, "w") as archive:
        archive.add(FOLDER / "torch_unique.onnx", "model.onnx")


def write_zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(FOLDER / "torch_unique.onnx", "model.onnx")


class MakesFolder:
    def __reduce__(self):
        return os.mkdir, ("ran",)


FILES = {
    "model.pkl": (write(pickle.dumps(MakesFolder())), "a Python pickle, which could run code"),
    "model.joblib": (write(zlib.compress(pickle.dumps([1]))), "a Python pickle"),
    "model.tar.gz": (write(gzip.compress(b"model")), "unpack it"),
    "model.tar": (write_tar, "unpack it"),
    "model.zip": (write_zip, "unpack it"),
    "model.pt2": (write((DATA / "list_diff.pt2").read_bytes()[:-100]), "damaged or cut short"),
    "model.ort": (write_ort, ".ort format"),
    "model.safetensors": (write(b'\x80\x02\0\0\0\0\0\0{"weight":{}}'), "has only weights"),
    "model.gguf": (write(b"GGUF\x03\0\0\0"), "a GGUF model"),
    "model.ckpt.index": (write(b"\0\0\x06\x08\x01"), "a TensorFlow checkpoint"),
    "saved_model.pb": (write(b"\x08\x01\x12\x00"), "give its folder"),
    "graph.pbtxt": (write(b'node {\n  name: "x"\n}\n'), "graph as text"),
    "pointer.keras": (write(b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n"), "git lfs pull"),
    "page.h5": (write(b"\n<!DOCTYPE html>"), "a web page"),
    "feeds.json": (write(b'{\n "x": [1]}'), "JSON text"),
    "feeds.npy": (lambda path: np.save(path, [1]), "NumPy arrays"),
    "feeds.npz": (lambda path: np.savez(path, x=[1]), "NumPy arrays"),
    "empty.keras": (write(b""), "is empty"),
}


@pytest.mark.parametrize("command", ["convert -o out.onnx", "optimize"])
@pytest.mark.parametrize("name", FILES)
def test_its_kind_is_named(cli, name, command):
    make, message = FILES[name]
    make(Path(name))
    cli(f"{command} {name}", fails=message)
    assert not Path("ran").exists()


def test_a_model_for_another_command(cli):
    shutil.copy(FOLDER / "torch_unique.onnx", "m.onnx")
    shutil.copy(DATA / "list_diff.pt2", "m.pt2")
    cli("convert m.onnx -o out.onnx", fails="is an ONNX model already")
    cli("run m.pt2", fails="m.pt2 is a program from torch.export: convert it")
    cli("convert m.pt2 --parsed-inputs -o out.onnx", fails="--parsed-inputs is not for a program from torch.export")
    cli("convert absent.keras -o out.onnx", fails="absent.keras: No such file")
    Path("rows.csv").write_text("a,b\n1,2\n")
    cli("convert rows.csv -o out.onnx", fails="is of no kind that we know; convert takes a .keras")
    Path("bert").mkdir()
    Path("bert/model.safetensors").touch()
    cli("convert bert -o out.onnx", fails="a folder of Hugging Face's")
