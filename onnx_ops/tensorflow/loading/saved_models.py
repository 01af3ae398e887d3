"""Loads a SavedModel as TensorFlow Serving does: from its graph, without the Python objects that were saved with it.

`tf.saved_model.load` rebuilds those objects, and fails on some that no signature needs, such as an old optimizer.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.python.saved_model import loader_impl

from onnx_ops.tensorflow.loading.graph_defs import ancestors, called_nodes, pruned
from onnx_ops.tensorflow.loading.sessions import start_session
from onnx_ops.tensorflow.loading.signatures import Signature, ports_of, signature_in

_INITIALIZER = "__saved_model_init_op"
_INTERNAL_SIGNATURES = (_INITIALIZER, "__saved_model_train_op")
# The first of these that a model has is run. A graph of TensorFlow Transform has only the last.
_INITIALIZER_COLLECTIONS = ("saved_model_main_op", "legacy_init_op", "table_initializer")
_RESTORES = re.compile(r"Assign.*|LookupTableImport.*")

Folder = str | os.PathLike[str]


@contextmanager
def _loading(path: Folder) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # Damage shows as whichever exception the loader first runs into.
        if unknown := re.search(r"Op type not registered '(\w+)'", str(error)):
            advice = "import the package that defines it first"
            raise ValueError(
                f"cannot load the SavedModel {path}: TensorFlow has no op {unknown[1]}; {advice}"
            ) from error
        cause = error.message if isinstance(error, tf.errors.OpError) else error
        raise ValueError(f"cannot load the SavedModel {path}, which may be damaged: {cause}") from error


def _tags_of(meta_graph: Any) -> str:
    return ",".join(sorted(meta_graph.meta_info_def.tags))


def _chosen(what: str, choices: Sequence[str], given: str | None, default: str, options: str) -> str:
    if given is None and len(choices) == 1:
        return choices[0]
    if given is None and default not in choices:
        raise ValueError(f"the SavedModel has the {what}s {sorted(choices)}; choose one with {options}")
    if given is not None and given not in choices:
        raise ValueError(f"the SavedModel has no {what} {given!r}, only {sorted(choices)}")
    return default if given is None else given


def _meta_graph_of(path: Folder, tag: str | Sequence[str] | None) -> Any:
    if not tf.saved_model.contains_saved_model(os.fspath(path)):
        inner = sorted(str(each.parent) for each in Path(path).glob("*/saved_model.pb"))
        hint = f", but these folders in it have: {inner}" if inner else ""
        raise ValueError(f"{path} is not a SavedModel: it has no saved_model.pb{hint}")
    with _loading(path):
        meta_graphs = {_tags_of(each): each for each in loader_impl.parse_saved_model(os.fspath(path)).meta_graphs}
        if not meta_graphs:
            raise ValueError("it has no graph")
    given = None if tag is None else ",".join(sorted(tag.split(",") if isinstance(tag, str) else tag))
    return meta_graphs[_chosen("tag set", list(meta_graphs), given, tf.saved_model.SERVING, "`tag=` or --tag")]


def _signature_def_of(meta_graph: Any, name: str | None) -> Any:
    names = [each for each in meta_graph.signature_def if each not in _INTERNAL_SIGNATURES]
    if not names:
        raise ValueError("the SavedModel has no signature; save it with `signatures=`")
    default = tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY
    return meta_graph.signature_def[
        _chosen("signature", names, name or None, default, "`signature_def=` or --signature")
    ]


def _initializers(meta_graph: Any) -> list[str]:
    if _INITIALIZER in meta_graph.signature_def:
        return [meta_graph.signature_def[_INITIALIZER].outputs[_INITIALIZER].name]
    present = (meta_graph.collection_def[key] for key in _INITIALIZER_COLLECTIONS if key in meta_graph.collection_def)
    return next((list(collection.node_list.value) for collection in present), [])


def _has_checkpoint(meta_graph: Any) -> bool:
    """Return whether there is anything to restore. If not, the folder `variables` is often left out."""
    restoring = ancestors(meta_graph.graph_def, [meta_graph.saver_def.restore_op_name], through_control=True).values()
    return any(_RESTORES.fullmatch(node.op) for node in (*restoring, *called_nodes(meta_graph.graph_def, restoring)))


def load_signature(path: Folder, tag: str | Sequence[str] | None = None, name: str | None = None) -> Signature:
    """Return a signature, in a session that has the variables and the tables. Nodes that only train are not loaded."""
    meta_graph = _meta_graph_of(path, tag)
    signature_def = _signature_def_of(meta_graph, name)
    with _loading(path):
        feeds = loader_impl.get_asset_tensors(os.fspath(path), meta_graph)
        steps = [_initializers(meta_graph)]
        if _has_checkpoint(meta_graph):
            feeds[meta_graph.saver_def.filename_tensor_name] = str(Path(path, "variables", "variables"))
            steps.insert(0, [meta_graph.saver_def.restore_op_name])
        ends = [*ports_of(signature_def), *feeds, *(each for step in steps for each in step)]
        session = start_session(pruned(meta_graph.graph_def, ends))
        for step in steps:
            session.run(step, feeds)
        return signature_in(session, signature_def, meta_graph.object_graph_def)


def load_objects(path: Folder, tag: str | Sequence[str] | None) -> Any:
    """Return the saved Python objects. Keep the result alive for as long as its variables and tables are needed."""
    tags = list(_meta_graph_of(path, tag).meta_info_def.tags)
    with _loading(path), tf.device("/cpu:0"):
        return tf.saved_model.load(os.fspath(path), tags)


def traced_call_of(loaded: Any, index: int) -> Any:
    """Return the saved trace of `__call__` with that index."""
    traces = loaded.__call__.concrete_functions if callable(loaded) else []
    if not -len(traces) <= index < len(traces):
        raise ValueError(f"concrete_function is {index}, but the SavedModel has {len(traces)} traces of __call__")
    arguments, keywords = traces[index].structured_input_signature
    return loaded.__call__.get_concrete_function(*arguments, **keywords)
