"""Writes docs/tensorflow-ops.md from the table of translations: python -m docs.make_tensorflow_page"""

from pathlib import Path

from onnx_ops.tensorflow.translations import DEFAULT_OPSET
from onnx_ops.tensorflow.translations.registry import OLDEST_OPSET, TRANSLATIONS, Translation

PAGE = Path(__file__).with_name("tensorflow-ops.md")

_INTRODUCTION = f"""\
# TensorFlow ops

The ops that [the converter](tensorflow.md) translates itself. A node gets the first row that fits it, and tf2onnx's
translation if none does. The default opset is {DEFAULT_OPSET}. Some forms of an op need a later
opset than its row shows.

`python -m docs.make_tensorflow_page` writes this page.

| Op | When | Becomes | From opset |
|---|---|---|---|
"""


def _row(translation: Translation) -> str:
    ops = ", ".join(f"`{op}`" for op in translation.ops)
    opset = translation.opset if translation.opset > OLDEST_OPSET else ""
    return f"| {ops} | {translation.when.words} | {translation.becomes} | {opset} |\n"


def tensorflow_page() -> str:
    topics: dict[str, list[str]] = {}
    for translation in TRANSLATIONS:
        if translation.becomes:  # The others are the adapter's own ops.
            # Rows that share an op stay together, in the order in which they are tried.
            first = next(each for each in TRANSLATIONS if set(each.ops) & set(translation.ops))
            topics.setdefault(first.ops[0], []).append(_row(translation))
    return _INTRODUCTION + "".join(row for name in sorted(topics) for row in topics[name])


if __name__ == "__main__":
    PAGE.write_text(tensorflow_page())
