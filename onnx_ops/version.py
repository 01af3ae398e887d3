"""The package's version, and the record of it in the models that it makes."""

from collections.abc import MutableMapping
from importlib import metadata

from onnx import ModelProto, helper

VERSION = metadata.version("onnx-ops")

# A key of a model's metadata. The producer's fields stay as they are, since they name the exporter.
VERSION_KEY = "onnx_ops.version"


def record_version(model_metadata: MutableMapping[str, str]) -> None:
    """Add this version after any earlier ones: a model keeps the faults of the release that first converted it."""
    earlier = filter(None, model_metadata.get(VERSION_KEY, "").split(", "))
    model_metadata[VERSION_KEY] = ", ".join(dict.fromkeys([*earlier, VERSION]))


def metadata_of(model: ModelProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in model.metadata_props}


def with_version(model: ModelProto) -> ModelProto:
    """Record this version in the model itself, and return it."""
    record_version(entries := metadata_of(model))
    helper.set_model_props(model, entries)
    return model
