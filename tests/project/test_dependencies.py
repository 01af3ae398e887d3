"""What we rely on in other packages that they don't promise to keep, so that pyproject.toml must bound their versions.

To raise a bound, read what the new release changed in each of these, and run `make test-all`.
"""

import ast
import operator
import pkgutil
import re
import tomllib
from typing import NamedTuple

import pytest
from packaging.requirements import Requirement

from tests.support import ROOT, assert_succeeded, needs_extensions, run_python


class Reliance(NamedTuple):
    """`names` has the names that we use in each module. `behaviours` is what no import can find."""

    names: dict[str, str]
    behaviours: tuple[str, ...]
    marks: tuple[pytest.MarkDecorator, ...] = ()


RELIANCES = {
    "onnx-ir": Reliance(
        {"onnx_ir:Node": "_inputs _outputs", "onnx_ir:Value": "_uses _add_usage _remove_usage _producer _index"},
        ("Those fields are all that links a node to its values.",),
    ),
    "onnxruntime-extensions": Reliance(
        {
            "onnxruntime_extensions._ocos": "Opdef._odlist add_custom_op",
            "onnxruntime_extensions._extensions_pydll": "add_custom_op",
        },
        (
            "Its Python module is also its library of ops, and exports AddExternalCustomOp.",
            "That module loads without its package.",
            "Each Python op is defined through add_custom_op, which we replace.",
        ),
        (needs_extensions,),
    ),
    "onnxscript": Reliance(
        {
            "onnxscript._internal.param_manipulation": "separate_input_attributes_from_arguments",
            "onnxscript.evaluator": "default ORTEvaluator",
            "onnxscript.values": "Op Opset",
            "onnxscript.function_libs.torch_lib.ops.core": "aten_embedding_bag_padding_idx",
            "onnxscript.function_libs.torch_lib.ops.nn": "",
            "onnxscript.rewriter.onnx_fusions": "fuse",
            "onnxscript.rewriter.rules.common": "",
        },
        (
            "A script takes an attribute of a subclass of Opset for an op.",
            "It sorts the arguments of each call in a script with the function that we replace.",
            "Which of its translations of PyTorch's ops are exact, and which of its rewrite rules are sound.",
        ),
        (pytest.mark.frameworks,),  # Those translations import PyTorch.
    ),
    "tf2onnx": Reliance(
        {
            "tf2onnx.constants": "ONNX_DOMAIN",
            "tf2onnx.convert": "make_default_custom_op_handler",
            "tf2onnx.graph": "Graph.reset_nodes numpy_helper",
            "tf2onnx.handler": "tf_op.create_mapping tf_op.get_opsets",
            "tf2onnx.late_rewriters": "rewrite_channels_last",
            "tf2onnx.optimizer": "optimize_graph MergeDuplicatedNodesOptimizer._group_nodes_by_type_inputs",
            "tf2onnx.optimizer:TransposeOptimizer": "_add_handler _mul_handler _handle_node_having_branches",
            "tf2onnx.optimizer.back_to_back_optimizer": "_func_map",
            "tf2onnx.rewriter": "rewrite_generic_loop rewrite_cond",
            "tf2onnx.shape_inference": "infer_shape_for_op",
            "tf2onnx.tf_loader": "convert_variables_to_constants_large_model fix_freezing_errors_part2 tf_optimize"
            " set_function find_function clear_functions",
            "tf2onnx.tf_utils": "TF_TO_ONNX_DTYPE TF_IGNORED_NODE_ATTRS get_tf_tensor_shape",
            "tf2onnx.tfonnx": "transpose_inputs transpose_outputs",
            "tf2onnx.utils": "make_name",
        },
        (
            "Its stages, which we run one by one: each rewriter, handler and optimizer, and their order.",
            "Its graph reads tensors through numpy_helper, and its handlers name nodes through make_name.",
            "Which of its handlers are exact.",
        ),
        (pytest.mark.frameworks,),
    ),
    "tensorflow-cpu": Reliance(
        {
            "tensorflow.python.eager.wrap_function": "WrappedFunction",
            "tensorflow.python.framework.function_def_to_graph": "function_def_to_graph function_def_to_graph_def",
            "tensorflow.python.framework": "",
            "tensorflow.python.framework.convert_to_constants": "_ConverterData _TensorData tensor_util"
            " _replace_variables_by_constants",
            "tensorflow.python.grappler": "",
            "tensorflow.python.grappler.tf_optimizer": "OptimizeGraph",
            "tensorflow.python.saved_model": "",
            "tensorflow.python.saved_model.loader_impl": "parse_saved_model get_asset_tensors",
            "tensorflow.python.framework.func_graph": "FuncGraph.captures FuncGraph.internal_captures",
        },
        (
            "A signature of TensorFlow 1 has the names of its inputs in _arg_keywords.",
            "It makes the constant for each variable with the make_tensor_proto that we replace.",
            "A function's graph has control_outputs, and a loaded function has concrete_functions.",
            "What the node attributes _class, _lower_using_switch_merge, _XlaMustCompile and _noinline do.",
        ),
        (pytest.mark.frameworks,),
    ),
    "torch": Reliance(
        {
            "torch": "DispatchKey.FuncTorchBatched library.Library._destroy",
            "torch:ops.aten": "_assert_async _assert_scalar _embedding_bag _embedding_bag_forward_only"
            " _local_scalar_dense _unique _unique2 _unsafe_index _unsafe_index_put _unsafe_view"
            " gru.input._schema gru.input._dispatch_cache isin.Tensor_Tensor.has_kernel_for_dispatch_key",
            "torch._export.serde.serialize": "_SYM_OPS GraphModuleDeserializer.deserialize_operator",
            "torch._ops": "OpOverload HigherOrderOperator",
            "torch.autograd.forward_ad": "_set_fwd_grad_enabled",
            "torch.export.pt2_archive._package": "_load_exported_programs",
            "torch._subclasses.fake_impls": "_unique",
            "torch.fx.experimental.sym_node": "SymNode.guard_bool SymNode.expect_true",
            "torch.fx.experimental.symbolic_shapes": "ShapeEnv.replace free_unbacked_symbols",
            "torch.onnx._internal.exporter._core": "_exported_program_to_onnx_program",
            "torch.onnx._internal.exporter._fx_passes": "remove_assertion_nodes",
            "torch.utils._pytree": "tree_map_only tree_leaves",
            "torch.utils._sympy.functions": "FloorDiv",
            "torch.utils._sympy.numbers": "int_oo",
            "torch.utils._sympy.value_ranges": "ValueRanges bound_sympy",
        },
        (
            "The exporter calls torch.export.export and the other functions that we replace. It records a"
            " translation's nodes in a list that it shares with us.",
            "A SymNode has its formula in _expr, and its ShapeEnv has guards and deferred_runtime_asserts.",
            "Its deserializer reads each pickle through read_bytes. Which text of a saved program it evaluates.",
            "Which of its files are on the stack when a model's code branches on a length.",
        ),
        (pytest.mark.frameworks,),
    ),
}
# The standard library documents these, whatever their spelling.
PUBLIC_NAMES = {"_exit", "_asdict", "_fields", "_replace"}
UPPER_BOUNDS = {"<", "<=", "==", "~="}


def requirements_of(package):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lists = [project["dependencies"], *project["optional-dependencies"].values()]
    return [each for lines in lists for each in map(Requirement, lines) if each.name == package]


@pytest.mark.parametrize("package", RELIANCES)
def test_its_version_has_an_upper_bound(package):
    requirements = requirements_of(package)
    assert requirements
    assert [each for each in requirements if UPPER_BOUNDS.isdisjoint(bound.operator for bound in each.specifier)] == []


def find_names(package):
    for module_name, names in RELIANCES[package].names.items():
        found = pkgutil.resolve_name(module_name)
        for name in names.split():
            operator.attrgetter(name)(found)


@pytest.mark.parametrize("package", [pytest.param(name, marks=each.marks) for name, each in RELIANCES.items()])
def test_it_has_what_we_use(package):
    if package != "onnxruntime-extensions":
        find_names(package)
        return
    # It gets a process of its own, in which it can be kept from importing the frameworks.
    hiding = "import sys; sys.modules.update(torch=None, transformers=None)"
    assert_succeeded(run_python("-c", f"{hiding}; from {__name__} import find_names; find_names({package!r})"))


def private_names(text):
    return set(re.findall(r"\b_[A-Za-z]\w*", text))


def foreign_names(tree):
    """What a module imports from other packages, and the attributes that it takes from anything but its own objects."""
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=aliases):
                yield from (alias.name for alias in aliases)
            case ast.ImportFrom(module=str(module), names=aliases) if not module.startswith("onnx_ops"):
                yield from (f"{module}.{alias.name}" for alias in aliases)
            case ast.Attribute(value=ast.Name("self" | "cls")):
                pass
            case ast.Attribute(attr=name):
                yield name
            case ast.Call(func=ast.Name("getattr") | ast.Attribute(attr="object"), args=[_, ast.Constant(name), *_]):
                yield name


def test_the_list_has_each_private_name_that_the_package_uses():
    sources = [path.read_text(encoding="utf-8") for path in (ROOT / "onnx_ops").rglob("*.py")]
    used = {name for source in sources for name in foreign_names(ast.parse(source))}
    ours = {name for source in sources for name in re.findall(r"self\.(_\w+)(?::.*)? = ", source)}
    listed = private_names(str([(each.names, each.behaviours) for each in RELIANCES.values()]))
    assert private_names(" ".join(used)) - ours - PUBLIC_NAMES - listed == set()
    assert listed - private_names(" ".join(sources)) == set(), "these are no longer used"
    internal_modules = {name.rpartition(".")[0] for name in used if name.startswith("tensorflow.python.")}
    assert internal_modules <= RELIANCES["tensorflow-cpu"].names.keys()
