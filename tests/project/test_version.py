"""The version: where it is shown, and its record in models."""

import re
import tomllib

import onnx
import pytest
from onnx import helper, parser

import onnx_ops
from onnx_ops.cli import main
from onnx_ops.version import metadata_of
from tests.support import ROOT

VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


def exported(body="y = Unique(x)"):
    return parser.parse_model(f"""
        <ir_version: 9, opset_import: ["": 19], producer_name: "other", producer_version: "7",
         metadata_props: ["a": "b"]>
        g (int64[N] x) => (int64[?] y) {{ {body} }}
    """)


def test_it_is_shown(capsys):
    assert onnx_ops.__version__ == VERSION
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"onnx-ops {VERSION}\n"
    main(["info"])
    assert capsys.readouterr().out.split()[:2] == ["onnx-ops:", VERSION]


def test_a_rewritten_model_has_it_beside_its_producer():
    optimized = onnx_ops.optimize(exported())
    for model in (optimized, onnx_ops.lower(optimized), onnx_ops.with_fallback(optimized)):
        assert (model.producer_name, model.producer_version) == ("other", "7")
        assert sorted((each.key, each.value) for each in model.metadata_props) == [
            ("a", "b"),
            ("onnx_ops.version", VERSION),
        ]


def test_an_earlier_version_is_kept(tmp_path, capsys):
    model = onnx_ops.make_model(exported("y = ai.onnx.contrib.Unique(x)").graph, producer_name="mine")
    assert (model.producer_name, metadata_of(model)) == ("mine", {"onnx_ops.version": VERSION})
    helper.set_model_props(model, {"onnx_ops.version": "0.1.5"})
    onnx.save(onnx_ops.lower(model), tmp_path / "m.onnx")
    main(["check", str(tmp_path / "m.onnx")])
    assert capsys.readouterr().out.endswith(f"made with onnx-ops 0.1.5, {VERSION}\n")


def test_the_changelog_starts_with_it():
    assert re.search(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(encoding="utf-8"), re.MULTILINE)[1] == VERSION
