"""Loads a SavedModel, and picks the function to convert."""

import os
from typing import Any

import tensorflow as tf


def load_saved_model(path: str | os.PathLike[str], tag: str | None = None) -> Any:
    """Load a SavedModel. Keep the result alive for as long as its variables and tables are needed."""
    if not tf.saved_model.contains_saved_model(os.fspath(path)):
        raise ValueError(f"{path} is not a SavedModel: it has no saved_model.pb")
    try:
        with tf.device("/cpu:0"):
            return tf.saved_model.load(os.fspath(path), tags=[] if tag == "" else tag or tf.saved_model.SERVING)
    except Exception as error:  # Damage shows as whichever exception the loader first runs into.
        raise ValueError(f"cannot load the SavedModel {path}, which may be damaged: {error}") from error


def signature_of(loaded: Any, name: str | None) -> Any:
    """Return the named signature. The default is `serving_default` or, without one, the first."""
    names = [each for each in loaded.signatures if not each.startswith("_")]
    if not names:
        raise ValueError("the SavedModel has no signature; save it with `signatures=`")
    if name and name not in names:
        raise ValueError(f"the SavedModel has no signature '{name}', only {names}")
    default = tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY
    signature = loaded.signatures[name or (default if default in names else names[0])]
    # TensorFlow 1 lists initializers in these. They have run and been pruned, so freezing would fail to find them.
    for collection in (tf.compat.v1.GraphKeys.TABLE_INITIALIZERS, "saved_model_main_op", "legacy_init_op"):
        signature.graph.clear_collection(collection)
    return signature


def traced_call_of(loaded: Any, index: int) -> Any:
    """Return the saved trace of `__call__` with that index."""
    traces = loaded.__call__.concrete_functions if callable(loaded) else []
    if not -len(traces) <= index < len(traces):
        raise ValueError(f"concrete_function is {index}, but the SavedModel has {len(traces)} traces of __call__")
    arguments, keywords = traces[index].structured_input_signature
    return loaded.__call__.get_concrete_function(*arguments, **keywords)
