"""Writes api.md from the docstrings of the public functions."""

import inspect
import textwrap
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from docstring_parser import numpydoc

import onnx_ops

PAGE = Path(__file__).with_name("api.md")

_INTRODUCTION = f"""\
<!-- Made from the docstrings by `python -m docs.make_api_page`. -->

# Python API

`help()` shows the same text. The examples assume `import onnx, onnxruntime, onnx_ops`, and `import torch` or
`import tensorflow as tf` where they use those. An `array_like` may also be a set or a dataframe's column, and may hold
times: see [what the functions take](arrays.md#what-they-take).

`onnx_ops.torch` has each of the functions on arrays too, for [tensors](pytorch.md#our-ops-on-tensors).

| Name | Is |
|---|---|
| `onnx_ops.__version__` | the version of this package |
| `onnx_ops.DOMAIN`, `onnx_ops.OPSET_VERSION` | `"{onnx_ops.DOMAIN}"` and {onnx_ops.OPSET_VERSION}, for our nodes |
| `onnx_ops.opset` | our ops for [onnxscript](embedding.md#with-onnxscript) |
| `onnx_ops.reference.OPS` | our ops for [onnx's reference evaluator](embedding.md#with-onnxs-reference-evaluator) |
"""

Functions = dict[str, Callable[..., Any]]


def public_functions(module: ModuleType) -> Functions:
    values = {f"{module.__name__}.{name}": getattr(module, name) for name in module.__all__}
    return {name: value for name, value in values.items() if inspect.isfunction(value)}


def _groups() -> dict[str, Functions]:
    ours = public_functions(onnx_ops)
    on_arrays = {name: each for name, each in ours.items() if each.__module__.startswith("onnx_ops.arrays.")}
    of_torch = {
        name: each for name, each in public_functions(onnx_ops.torch).items() if each.__name__ not in dir(onnx_ops)
    }
    return {
        "Models": {name: each for name, each in ours.items() if name not in on_arrays},
        "Converters": public_functions(onnx_ops.tensorflow) | of_torch,
        "Arrays": on_arrays,
    }


def signature_of(function: Callable[..., Any]) -> str:
    """Return the signature without its annotations."""
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))


def _item(name: str, kind: str | None, text: str) -> str:
    line = f"- `{name}`{f' ({kind})' if kind else ''}: {' '.join(text.split())}"
    return textwrap.fill(line, 120, subsequent_indent="  ", break_on_hyphens=False)


def _entry(name: str, function: Callable[..., Any]) -> str:
    text, _, example = inspect.cleandoc(function.__doc__ or "").partition("\nExamples\n--------\n")
    doc = numpydoc.parse(text)
    # The parser would drop the default from each type.
    kinds = dict(line.split(" : ") for line in text.splitlines() if " : " in line)
    sections = {
        "Parameters": [_item(each.arg_name, kinds.get(each.arg_name), each.description) for each in doc.params],
        "Returns": [_item(each.return_name, each.type_name, each.description) for each in doc.many_returns],
        **{
            title: [
                _item(each.type_name, None, each.description) for each in doc.raises if each.args[0] == title.lower()
            ]
            for title in ("Raises", "Warns")
        },
    }
    parts = [
        f"### {name}",
        f"`{function.__name__}{signature_of(function)}`",
        doc.short_description,
        doc.long_description,
        *(each.description for each in doc.meta if each.args == ["notes"]),
        *(f"**{title}**\n\n" + "\n".join(items) for title, items in sections.items() if items),
        f"```pycon\n{example}\n```",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def api_page() -> str:
    groups = _groups()
    contents = [
        f"- {title}: "
        + ",\n  ".join(f"[`{name.removeprefix('onnx_ops.')}`](#{name.replace('.', '')})" for name in group)
        for title, group in groups.items()
    ]
    entries = [f"## {title}\n\n" + "\n".join(map(_entry, group, group.values())) for title, group in groups.items()]
    return "\n".join([_INTRODUCTION, *contents, "", *entries])


if __name__ == "__main__":
    PAGE.write_text(api_page())
