"""Makes a regular expression mean to onnxruntime-extensions what it means to TensorFlow.

Both use RE2, but onnxruntime-extensions has an older version. That knows less syntax and an older Unicode, and replaces
nothing where it can't compile a pattern. So each pattern is tried on both as it is converted.
"""

import re
import sys
from functools import cache
from typing import Any

import numpy as np
import onnx_ir as ir
import tensorflow as tf

from onnx_ops.graph.analysis.facts import UnprovenError
from onnx_ops.graph.building.builder import STRING, Builder
from onnx_ops.runtime.models import DEFAULT_OPSET, make_model
from onnx_ops.runtime.sessions import create_session
from onnx_ops.tensorflow.translations.text_kernels import NUL_REASON, replace_matches

# Quoted text, a class in brackets, a Unicode class, a code point, another escape, a group's name, or one character.
_ATOM = re.compile(
    r"\\Q.*?(?:\\E|\Z)|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*\]|\\[pP](?:\{[^}]*\}|.)|\\x(?:\{\w+\}|..)|\\.|\(\?<|.",
    re.DOTALL,
)
_IGNORES_CASE = re.compile(r"\(\?[msU]*i")
_SURROGATES = range(0xD800, 0xE000)


@cache
def _session() -> Any:
    op, inputs = Builder(DEFAULT_OPSET), [ir.val(name, STRING, [1]) for name in ("text", "pattern", "rewrite")]
    graph = ir.Graph(inputs, [replace_matches(op, *inputs)], nodes=op.nodes, name="replace")  # type: ignore[arg-type]
    try:
        return create_session(make_model(ir.serde.serialize_graph(graph)))
    except Exception as error:  # ONNX Runtime's exceptions have no narrower base.
        raise UnprovenError(f"it needs onnxruntime-extensions: {error}") from error


def _in_the_runtime(text: str, pattern: str, rewrite: str) -> str:
    feeds = {"text": text, "pattern": pattern, "rewrite": rewrite}
    return str(_session().run(None, {name: np.array([each], object) for name, each in feeds.items()})[0][0])


def _in_tensorflow(text: str, pattern: str, rewrite: str) -> str:
    return str(tf.strings.regex_replace(text, pattern, rewrite).numpy().decode())


@cache
def every_character() -> str:
    return "".join(chr(point) for point in range(1, sys.maxunicode + 1) if point not in _SURROGATES)


def _explicit_class(atom: str) -> str:
    """Return a character class that lists the code points that the atom matches in TensorFlow."""
    is_matched = np.ones(sys.maxunicode + 1, bool)
    is_matched[np.frombuffer(_in_tensorflow(every_character(), atom, "").encode("utf-32-le"), np.uint32)] = False
    ends = np.flatnonzero(np.diff(is_matched, prepend=False, append=False)).reshape(-1, 2)
    return "[" + "".join(f"\\x{{{first:x}}}-\\x{{{past - 1:x}}}" for first, past in ends) + "]"


@cache
def _portable_atom(atom: str, flags: str) -> str:
    if atom == "(?<":
        return "(?P<"
    if atom.startswith("\\Q") and not atom.endswith("\\E"):  # It would also quote whatever is put after the pattern.
        atom += "\\E"
    if not re.search(r"\\[pP]", atom) and not (flags and (not atom.isascii() or "\\x" in atom)):
        return atom
    expected = _in_tensorflow(every_character(), flags + atom, "")
    if _in_the_runtime(every_character(), flags + atom, "") == expected:
        return atom
    if not atom.startswith("\\Q") and _in_the_runtime(every_character(), flags + _explicit_class(atom), "") == expected:
        return _explicit_class(atom)
    raise UnprovenError(f"the RE2 of onnxruntime-extensions matches other characters for {atom!r} in its pattern")


def portable_pattern(pattern: str) -> str:
    """Return a pattern that matches in onnxruntime-extensions what `pattern` does in TensorFlow, or refuse it."""
    if "\0" in pattern:
        raise UnprovenError(NUL_REASON)
    try:
        _in_tensorflow("", pattern, "")
    except tf.errors.InvalidArgumentError:
        raise UnprovenError(f"its pattern {pattern!r} is no regular expression of RE2") from None
    flags = "(?i)" if _IGNORES_CASE.search(pattern) else ""
    rewritten = "".join(_portable_atom(atom, flags) for atom in _ATOM.findall(pattern))
    # With an empty alternative, any pattern that compiles matches.
    if _in_the_runtime("", f"|{rewritten}", "matched") != "matched":
        raise UnprovenError(f"the RE2 of onnxruntime-extensions can't compile its pattern {pattern!r}")
    return rewritten
