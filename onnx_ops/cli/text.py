"""Printing for the commands. A name in a model can hold any character, so all text is escaped before it is printed."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def escape_unprintable(text: object) -> str:
    """Return the text as one line, with control codes, line breaks and other unprintable characters escaped."""
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in str(text))


def say(line: object) -> None:
    print(escape_unprintable(line))


def complain(line: object) -> None:
    print(escape_unprintable(line), file=sys.stderr)


def describe(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return " ".join(str(error).split()) or type(error).__name__


@contextmanager
def errors_naming(path: Path) -> Iterator[None]:
    """Make any error in the block name this file, which those of onnx and ONNX Runtime often don't."""
    try:
        yield
    except Exception as error:
        if str(path) in describe(error):
            raise
        raise ValueError(f"{path}: {describe(error)}") from error
