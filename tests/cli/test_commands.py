import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper, parser

import onnx_ops
from onnx_ops.cli import main
from onnx_ops.cli.inputs import read_inputs
from onnx_ops.files import writing as files
from onnx_ops.graph.lowering.registry import LOWERINGS
from tests.stock_graphs import FOLDER
from tests.support import model_of, needs_extensions, node, one_node_model, our_ops, run_python, tensor


def test_run(cli):
    onnx.save(one_node_model("ListDiff", np.int32, 2), "m.onnx")
    np.save("y.npy", np.array([2], ">i8"))
    np.savez("named.npz", in0=[5, 2, 7], in1=[2])
    np.savez("ordered.npz", [5, 2, 7], [2])
    for inputs in ("in0=[5,2,7] in1=y.npy", "named.npz", "ordered.npz"):
        assert cli(f"run m.onnx {inputs}") == "out0: int32[2] = [5, 7]\nout1: int64[2] = [0, 2]\n"
    cli("run m.onnx named.npz -o out.npz")
    assert np.load("out.npz")["out0"].tolist() == [5, 7]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_files_keep_every_digit_of_an_id(cli, encoding):
    onnx.save(one_node_model("ListDiff", np.int64, 2, wanted=[0]), "m.onnx")
    kept, seen = 2**53 + 1, 2**53
    Path("feeds.json").write_text(f'{{"in0": [{kept}, {seen}],\r\n "in1": [{seen}]}}\r\n', encoding)
    Path("date=1.JSON").write_text(f"[{kept}, {seen}]", encoding)
    Path("rest.json").write_text(f'{{"in1": [{seen}]}}', encoding)
    for inputs in ("feeds.json", f"in0=date=1.JSON in1=[{seen}]", "rest.json in0=date=1.JSON"):
        assert cli(f"run m.onnx {inputs}") == f"out0: int64[1] = [{kept}]\n"
    cli("optimize m.onnx --verify feeds.json")
    cli("run m.onnx date=1.JSON", fails="where NAME is one of ['in0', 'in1']")
    cli(f"run m.onnx rest.json in0=[{kept}.0]", fails="written as a float")
    Path("feeds.json").write_text('{"in0": [1],\n "in1": [2],}', encoding)
    cli("run m.onnx feeds.json", fails="feeds.json is not valid JSON: ")


def test_the_shape_of_an_input(cli):
    header = '<ir_version: 9, opset_import: ["": 19]>'
    onnx.save(parser.parse_model(header + "g (int64[N, 2] x) => (int64[N, 2] y) { y = Neg(x) }"), "m.onnx")
    assert cli("run m.onnx []").startswith("y: int64[0, 2]")
    cli("run m.onnx [1,2]", fails="input 'x' has the shape [2], but the model takes int64[N, 2]")
    cli("run m.onnx [[1,2,3]]", fails="has the shape [1, 3]")


def test_run_on_strings_and_floats(cli):
    onnx.save(one_node_model("Unique", object, wanted=[0]), "strings.onnx")
    onnx.save(one_node_model("Unique", "bfloat16", wanted=[0]), "floats.onnx")
    np.save("text.npy", ["é", "a", "é"])
    assert cli('run strings.onnx ["é","a"]') == cli("run strings.onnx text.npy") == "out0: string[2] = ['a', 'é']\n"
    assert cli("run floats.onnx [2,NaN,0.5,2]") == "out0: bfloat16[3] = [0.5, 2, nan]\n"
    cli('run strings.onnx ["a\\u0000"] -o out.npz', fails="ends in NUL")
    cli("run floats.onnx [257]", fails="cannot hold the values")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "no value for the input 'in0'"),
        ("im0=[1]", "no input 'im0', only ['in0']; did you mean 'in0'?"),
        ("[0] [0]", "given twice"),
        ("[0,1", "neither JSON nor a .json, .npy or .npz file"),
        ("missing.json", "missing.json: No such file or directory"),
        ('{"im0":[0]}', "did you mean 'in0'?"),
        ('{"in0":[0],"in0":[0]}', "the key 'in0' is there twice"),
        ('in0={"in0":[0]}', "needs one array"),
        ('[{"in0":0}]', "is a list of records"),
        ("[null]", "array of numbers, but has null"),
        ("[0.5]", "cannot hold the values"),
        ("[300]", "cannot hold the values"),
        ("[[0],[0,1]]", "rectangular"),
        ("[1,1]", "InvertPermutation: not a permutation: x[1] = 1 is repeated"),
        ("missing.npy", "missing.npy: No such file or directory"),
        ("wide.npy", "cannot hold the file's int64 values exactly"),
        ("short.npy", "short.npy is not a whole NumPy file"),
        ("other.npz", "no array named for any of the inputs"),
        ("[0] -o nowhere/out.npz", "there is no folder"),
        ("[0] -o m.onnx", "saved as a .npz file"),
    ],
)
def test_mistakes_in_run(cli, tmp_path, arguments, message):
    onnx.save(one_node_model("InvertPermutation", np.int8), "m.onnx")
    np.save("wide.npy", [300])
    np.savez("other.npz", z=[0])
    (tmp_path / "short.npy").write_bytes((tmp_path / "wide.npy").read_bytes()[:-3])
    cli(f"run m.onnx {arguments}", fails=message)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([node("Listdif", ["x", "x"], ["out"])], "has no such op; did you mean 'ListDiff'?"),
        ([node("Frobnicate", ["x"], ["out"])], "Frobnicate"),
        ([helper.make_node("IsIn", ["x", "x"], ["out"])], "it belongs in the domain 'ai.onnx.contrib'"),
        ([node("IsIn", ["x"], ["out"])], "takes 2 inputs, but has 1"),
        ([node("Unique", ["x"], ["out"], sort=0)], "has no attribute 'sort'; did you mean 'sorted'?"),
        ([node("Unique", ["x"], ["out"], axis=0.0)], "must have type INT, but has type FLOAT"),
        ([node("IsIn", ["x", "x"], ["mask"]), node("ListDiff", ["x", "mask"], ["out"])], "have int64 and bool"),
        ([helper.make_node("SegmentReduce", ["x", "x", "x"], ["out"])], "it belongs in the domain"),
        ([node("Topk", ["x", "x"], ["out"])], "has no such op; did you mean 'TopK'?"),
        ([node("SegmentReduce", ["x", "x", "x"], ["out"], reduction="mean")], "'mean' cannot take type int64"),
        ([node("IsIn", ["x", "x"], ["k"]), node("TopK", ["x", "k"], ["out"])], "k must have type int64"),
    ],
)
def test_check_names_the_mistake(cli, nodes, message):
    onnx.save(model_of(nodes, [tensor("x", np.int64, ["N"])], ["out"]), "m.onnx")
    cli("check m.onnx", fails=message)


def test_check_refuses_a_constant_length_but_not_a_default(cli):
    nodes = [helper.make_node("Neg", ["x"], ["negated"]), node("TopK", ["negated", "k"], ["out"])]
    model = model_of(nodes, [tensor("x", np.float32, [3])], ["out"], {"k": [7]})
    onnx.save(model, "m.onnx")
    cli("check m.onnx", fails="k = 7 is out of range [0, 3]")
    model.graph.input.append(tensor("k", np.int64, [1]))
    onnx.save(model, "m.onnx")
    assert cli("check m.onnx").startswith("m.onnx: ok (1 TopK)\n")
    assert cli("run m.onnx x=[3,1,2] k=[1]") == "out: float32[1] = [-1.]\n"


def test_check_and_the_opset_import(cli):
    model = one_node_model("IsIn", np.int64, 2)
    onnx.save(model, "m.onnx")
    assert cli("check m.onnx").startswith("m.onnx: ok (1 IsIn)\n")
    del model.opset_import[1]
    onnx.save(model, "m.onnx")
    cli("check m.onnx", fails="has no opset import for 'ai.onnx.contrib'")


@pytest.mark.parametrize("command", ["run", "check", "optimize -o out.onnx", "lower -o out.onnx"])
def test_wrong_and_shortened_files(cli, tmp_path, command):
    whole = (FOLDER / "torch_unique.onnx").read_bytes()
    for content in [b"text\n", (FOLDER / "tf_unique_f64.pb").read_bytes(), *(whole[:end] for end in range(len(whole)))]:
        (tmp_path / "m.onnx").write_bytes(content)
        cli(f"{command} m.onnx", fails="m.onnx is not an ONNX model, or is cut short" if content else "m.onnx is empty")
    cli(f"{command} absent.onnx", fails="absent.onnx: No such file")


def test_info(cli):
    assert f"standalone library:     {onnx_ops.get_standalone_library_path()}\n" in cli("info")


def test_a_wrong_command_is_one_line():
    process = run_python("-m", "onnx_ops", "optimise")
    assert (process.returncode, process.stderr.count("\n")) == (2, 1)


def test_a_missing_framework_gives_the_install_command(tmp_path):
    hide = "import sys; sys.modules.update(torch=None, tensorflow=None); "
    convert = f"from onnx_ops.cli import main; main(['convert', '.', '-o', {str(tmp_path / 'out.onnx')!r}])"
    assert 'pip install ".[torch]"' in run_python("-c", hide + "import onnx_ops.torch").stderr
    assert 'pip install ".[tensorflow]"' in run_python("-c", hide + convert).stderr


def test_verify(cli):
    for path in FOLDER.glob("torch_[um]*"):
        shutil.copy(path, ".")
    out = cli("optimize torch_mae.onnx -o fast.onnx --verify torch_mae.npz")
    assert "by InvertPermutation" in out and "verified: same results" in out and "s after" in out
    assert "verified" in cli("lower fast.onnx -o fast.onnx --verify torch_mae.npz")
    assert our_ops(onnx.load("fast.onnx")) == []
    assert "original doesn't load" in cli("optimize torch_unique_i32.onnx -o out.onnx --verify [2,2]")
    cli("optimize torch_unique_nan.onnx -o out.onnx --verify [1,NaN,NaN]", fails="differs before and after")


def test_fallback(cli):
    onnx.save(one_node_model("InvertPermutation", np.int32, axis=0), "m.onnx")
    assert "fallback" not in cli("check m.onnx")
    out = cli("lower --fallback m.onnx -o both.onnx --verify [1,2,0]")
    assert "gave InvertPermutation node 'out0' a fallback" in out and "verified: same results" in out
    assert "ok (1 InvertPermutation; each has a fallback)" in cli("check both.onnx")
    cli("run both.onnx [0,0]", fails="not a permutation")  # Only the kernel notices.
    model = onnx.load("both.onnx")
    model.graph.node[0].attribute[0].i = -1
    onnx.save(model, "edited.onnx")
    cli("check edited.onnx", fails="its fallback was made for another 'axis'")
    onnx.save(one_node_model("Fingerprint", np.int32), "hash.onnx")
    cli("lower --fallback hash.onnx -o out.onnx", fails="Fingerprint has no form in standard ops")


def test_verifying_a_fallback_runs_it(cli, monkeypatch):
    monkeypatch.setitem(LOWERINGS, "InvertPermutation", lambda op, node, dtype: [op.Identity(node.inputs[0])])
    onnx.save(one_node_model("InvertPermutation", np.int32), "m.onnx")
    cli("lower --fallback m.onnx -o both.onnx --verify [1,2,0]", fails="differs before and after")


def test_check_warns_of_a_node_without_a_fallback(tmp_path, capfd):
    model = onnx_ops.with_fallback(one_node_model("InvertPermutation", np.int32))
    model.graph.node.append(node("HashCode", ["in0"], ["later"]))
    onnx.save(model, tmp_path / "m.onnx")
    assert main(["check", str(tmp_path / "m.onnx")]) == 0
    out, error = capfd.readouterr()
    assert "each has" not in out and "HashCode node with outputs ['later']: has no fallback" in error


def test_check_warns_of_a_fallback_for_another_type(tmp_path, capfd):
    model = onnx_ops.with_fallback(one_node_model("IndexOf", np.int64, 2))
    for value in model.graph.input:
        value.type.tensor_type.elem_type = onnx.TensorProto.INT32
    onnx.save(model, tmp_path / "m.onnx")
    assert main(["check", str(tmp_path / "m.onnx")]) == 0
    out, error = capfd.readouterr()
    assert "each has" not in out and "warning: the model doesn't load without the library" in error


@needs_extensions
def test_fallbacks_beside_an_op_of_the_extensions(cli):
    nodes = [node("StringUpper", ["x"], ["upper"]), node("Unique", ["upper"], ["out"])]
    model = model_of(nodes, [tensor("x", object, ["N"])], ["out"])
    model.graph.value_info.append(tensor("upper", object, ["N"]))
    onnx.save(model, "m.onnx")
    assert "fallbacks are not compared" in cli('lower --fallback m.onnx -o both.onnx --verify ["a","A"]')
    assert "each has a fallback" in cli("check both.onnx")


def save_with_external_data(path):
    model = onnx.load(FOLDER / "torch_isin_manual.onnx")
    members = model.graph.input.pop().name
    model.graph.initializer.append(numpy_helper.from_array(np.arange(0, 5000, 2), members))
    model.graph.ClearField("value_info")
    onnx.save(model, path, save_as_external_data=True, location="out.onnx.data", size_threshold=0)


@pytest.mark.parametrize("output", ["in/m.onnx", "in/out.onnx", "out.onnx"])
def test_external_data_is_never_damaged(cli, tmp_path, output):
    (tmp_path / "in").mkdir()
    save_with_external_data("in/m.onnx")
    data = (tmp_path / "in/out.onnx.data").read_bytes()
    assert "by IsIn" in cli(f"optimize in/m.onnx -o {output} --verify [3,4]")
    assert (tmp_path / "in/out.onnx.data").read_bytes() == data
    if output != "in/m.onnx":
        (tmp_path / "in/out.onnx.data").unlink()
    assert cli(f"run {output} [3,4]").endswith("[False,  True]\n")


def test_faults_around_external_data(cli, tmp_path, monkeypatch):
    save_with_external_data("m.onnx")
    cli("optimize m.onnx -o out.onnx.data", fails="it holds the data of m.onnx")
    monkeypatch.setattr("onnx_ops.cli.verify.run_session", lambda *_: 1 / 0)
    cli("optimize m.onnx -o new.onnx --verify [1]", fails="division by zero")
    (tmp_path / "out.onnx.data").write_bytes((tmp_path / "out.onnx.data").read_bytes()[:-1])
    cli("optimize m.onnx -o new.onnx", fails="out.onnx.data is cut short")


def test_a_model_too_large_for_one_file_gets_external_data(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_MAX_SINGLE_FILE_BYTES", 5000)
    files.write_model(onnx.load(FOLDER / "hf_suppress.onnx"), tmp_path / "out.onnx")
    assert (tmp_path / "out.onnx").stat().st_size < 5000
    loaded, original = (
        onnx.load(path).graph.initializer for path in (tmp_path / "out.onnx", FOLDER / "hf_suppress.onnx")
    )
    assert [tensor.raw_data for tensor in loaded] == [tensor.raw_data for tensor in original]


def save_lookup(path, size, length=True):
    """A model that reads twice its input from a table in `m.data`."""
    model = onnx_ops.make_model(parser.parse_graph("g (int64[N] x) => (int64[?] u) { a = Gather(w, x) u = Unique(a) }"))
    model.graph.initializer.append(numpy_helper.from_array(np.arange(size) * 2, "w"))
    onnx.save(model, path, save_as_external_data=True, location="m.data", size_threshold=0)
    if not length:
        del model.graph.initializer[0].external_data[2]
        Path(path).write_bytes(model.SerializeToString())
    return model


SIZES = pytest.mark.parametrize("size", [10, 1000], ids=["loaded", "left outside"])
needs_links = pytest.mark.skipif(sys.platform == "win32", reason="making a link takes a privilege, and wine makes none")


@needs_links
@SIZES
def test_the_output_is_never_the_data_under_any_name(cli, size):
    save_lookup("m.onnx", size)
    Path("link.npz").symlink_to("m.data")
    for command in ("optimize m.onnx -o m.data", "lower m.onnx -o link.npz", "run m.onnx [3] -o link.npz"):
        cli(command, fails="it holds the data of m.onnx")


@pytest.mark.sampled
@needs_links
@SIZES
@pytest.mark.parametrize("output", ["out.onnx", "snapshot/out.onnx", "snapshot/m.onnx"])
def test_a_cache_of_links_is_read_and_left_alone(cli, size, output):
    save_lookup("m.onnx", size)
    Path("blobs").mkdir(), Path("snapshot").mkdir()
    for name, blob in (("m.onnx", "blobs/aa"), ("m.data", "blobs/bb")):
        Path(name).rename(blob)
        Path("snapshot", name).symlink_to(f"../{blob}")
    blobs = {path: path.read_bytes() for path in Path("blobs").iterdir()}
    cli("check snapshot/m.onnx")
    assert "verified" in cli(f"optimize snapshot/m.onnx -o {output} --verify [3]")
    assert cli(f"run {output} [3]") == "u: int64[1] = [6]\n"
    assert {path: path.read_bytes() for path in Path("blobs").iterdir()} == blobs


@SIZES
def test_data_without_a_stated_length(cli, size):
    save_lookup("m.onnx", size, length=False)
    cli("optimize m.onnx -o out.onnx --verify [3]")
    Path("m.data").write_bytes(Path("m.data").read_bytes()[:-1])
    cli("optimize m.onnx -o new.onnx", fails="m.data is cut short")


@pytest.mark.parametrize(
    ("entry", "value", "message"),
    [
        (0, "../m.data", "outside the model's folder"),
        pytest.param(0, "link", "outside the model's folder", marks=needs_links),
        (0, "absent", "which is missing"),
        (0, ".", "which is no file"),
        (0, "", "names no usable data file"),
        (1, "one", "m.onnx is damaged at tensor 'w'"),
        (2, "8", "doesn't fit its shape"),
    ],
)
def test_faulty_references_to_data(cli, entry, value, message):
    Path("in").mkdir()
    model = save_lookup("in/m.onnx", 10)
    shutil.copy("in/m.data", ".")
    if value == "link":
        Path("in/link").symlink_to("../m.data")
    model.graph.initializer[0].external_data[entry].value = value
    Path("in/m.onnx").write_bytes(model.SerializeToString())
    cli("lower in/m.onnx -o out.onnx", fails=message)


def save_with_names(name, **attributes):
    nodes = [node("Unique", ["x"], [name], name=name, **attributes)]
    graph = helper.make_graph(nodes, "g", [tensor("x", np.int64, ["N"])], [tensor(name, np.int64, [None])])
    onnx.save(onnx_ops.make_model(graph), "m.onnx")


@pytest.mark.parametrize(
    ("name", "key"),
    [("../../u", "..%2F..%2Fu"), ("/a/u", "%2Fa%2Fu"), ("..\\u", "..%5Cu"), ("a\nb", "a%0Ab"), ("a/y:0", "a/y:0")],
)
def test_an_archive_member_stays_in_its_folder(cli, name, key):
    save_with_names(name)
    assert cli("run m.onnx [1] -o out.npz") == f"saved {key} to out.npz\n"
    with zipfile.ZipFile("out.npz") as archive:
        assert archive.namelist() == [f"{key}.npy"]


@pytest.mark.parametrize("attributes", [{}, {"axis": 5}, {"a\x1b\n": 1}], ids=["valid", "wrong axis", "attribute"])
@pytest.mark.parametrize("command", ["run m.onnx [1]", "check m.onnx", "lower m.onnx -o out.onnx --verify [1]"])
def test_names_cannot_forge_lines_or_move_the_cursor(cli, capfd, command, attributes):
    save_with_names("\x1b[31m\x9b\u202e\r\nforged", **attributes)
    assert main(command.split()) == bool(attributes)
    lines = "".join(capfd.readouterr()).split("\n")
    assert all(line.isprintable() and not line.startswith(("forged", "Traceback")) for line in lines)


@pytest.mark.parametrize("name", ["x.npy", "x.npz"])
def test_any_damage_to_an_input_file_is_named(cli, name):
    graph = one_node_model("HashCode", np.int64).graph
    np.save("x.npy", np.arange(9)), np.savez_compressed("x.npz", in0=np.arange(9))
    whole, refused = Path(name).read_bytes(), 0
    for position in range(len(whole)):
        Path(name).write_bytes(whole[:position] + b"(" + whole[position + 1 :])
        try:
            read_inputs([name], graph)
        except ValueError as error:
            assert name in str(error)
            refused += 1
    assert refused > 50


def test_a_name_that_is_not_text_is_shown_in_one_line(cli):
    model = model_of([node("Unique", ["absent"], ["out"])], [tensor("x", np.int64, ["N"])], ["out"])
    Path("m.onnx").write_bytes(model.SerializeToString().replace(b"absent", b"abs\xffnt"))
    assert cli("run m.onnx [1]", fails="abs\\xffnt") == ""


def test_check_warns(cli, capfd):
    nodes = [node("StringToHashBucketFast", ["x", "n"], ["b"], name="hash"), node("Unique", ["b"], ["out"])]
    model = model_of(nodes, [tensor("x", object, ["N"]), tensor("n", np.int64, [1])], ["out"])
    model.opset_import[1].version = 3
    onnx.save(model, "m.onnx")
    main(["check", "m.onnx"])
    hashes, version, *_ = capfd.readouterr().err.splitlines()
    assert "warning: StringToHashBucketFast node 'hash'" in hashes and "other buckets than TensorFlow" in hashes
    assert "warning: the model imports 'ai.onnx.contrib' at version 3" in version
