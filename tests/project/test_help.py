"""What `help()`, tab completion and a type checker say of the public functions."""

import doctest
import importlib
import inspect

import onnx
import onnxruntime
import pytest

import onnx_ops
from tests.support import ROOT, assert_succeeded, run_python

MODULES = [
    pytest.param("onnx_ops", {}, id="onnx_ops"),
    pytest.param("onnx_ops.torch", {"torch": "torch"}, id="torch", marks=pytest.mark.frameworks),
    pytest.param("onnx_ops.tensorflow", {"tf": "tensorflow"}, id="tensorflow", marks=pytest.mark.frameworks),
]


@pytest.mark.parametrize(("name", "imports"), MODULES)
def test_examples(name, imports, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"onnx": onnx, "onnxruntime": onnxruntime, "onnx_ops": onnx_ops}
    names |= {alias: importlib.import_module(framework) for alias, framework in imports.items()}
    for label, function in inspect.getmembers(importlib.import_module(name), inspect.isfunction):
        if not label.startswith("_"):
            example = doctest.DocTestParser().get_doctest(function.__doc__, names, label, None, 0)
            failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
            assert (label, failed, attempted > 0) == (label, 0, True)


@pytest.mark.frameworks
def test_each_parameter_and_result_is_described():
    from docstring_parser import numpydoc

    from docs.make_api_page import public_functions

    for module in (onnx_ops, onnx_ops.torch, onnx_ops.tensorflow):
        for name, function in public_functions(module).items():
            doc, parameters = numpydoc.parse(function.__doc__), list(inspect.signature(function).parameters)
            assert (name, [each.arg_name.lstrip("*") for each in doc.params]) == (name, parameters)
            assert doc.many_returns and (doc.raises or not parameters), name


@pytest.mark.frameworks
def test_the_api_page_is_current():
    from docs.make_api_page import PAGE, api_page

    assert PAGE.read_text() == api_page(), "run: python -m docs.make_api_page"


def test_help_lists_every_name_and_needs_no_framework():
    code = """
import pydoc, sys
sys.modules.update(torch=None, tensorflow=None)
import onnx_ops
assert {name for name in dir(onnx_ops) if name[0] != "_"} == set(onnx_ops.__all__)
assert "Return a copy of the model that runs our kernels" in pydoc.render_doc(onnx_ops, renderer=pydoc.plaintext)
"""
    assert_succeeded(run_python("-c", code))


TYPED_USE = """
from typing import Any, assert_type
import numpy as np
from numpy.typing import NDArray
from torch import Tensor
import onnx_ops

A = NDArray[Any]
I = NDArray[np.int64]

def use(x: list[int], t: Tensor, flag: bool) -> None:
    assert_type(onnx_ops.sort(x, descending=True), A)
    assert_type(onnx_ops.sort(x, return_index=True), tuple[A, I])
    assert_type(onnx_ops.sort(x, return_index=flag), A | tuple[A, I])
    assert_type(onnx_ops.unique(x, sorted=False, axis=0), A)
    assert_type(onnx_ops.unique(x, return_index=False, return_counts=True), tuple[A, I])
    assert_type(onnx_ops.unique(x, return_index=True, return_inverse=True, return_counts=True), tuple[A, I, I, I])
    assert_type(onnx_ops.segment_reduce(x, x, 2, reduction="max", return_sizes=True), tuple[A, I])
    assert_type(onnx_ops.torch.sort(t, return_index=True), tuple[Tensor, Tensor])
    assert_type(onnx_ops.torch.unique(t), Tensor)
    assert_type(onnx_ops.torch.unique(t, return_inverse=True, return_counts=True), tuple[Tensor, Tensor, Tensor])
    assert_type(onnx_ops.torch.list_diff(t, t), Tensor)
    onnx_ops.unique(x, sort=False)  # type: ignore[call-overload]
"""


@pytest.mark.frameworks
def test_a_type_checker_knows_the_result_for_given_flags(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)  # For the settings and the cache of `make lint`.
    (tmp_path / "use.py").write_text(TYPED_USE)
    assert_succeeded(run_python("-m", "mypy", tmp_path / "use.py"))
