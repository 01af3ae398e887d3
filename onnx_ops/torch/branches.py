"""Records each condition on a length that the model's own code takes a branch on, while PyTorch traces it.

An exported program doesn't tell these from the tracer's own assumptions. It also lacks some: the tracer takes each
length to be positive, so that `if x.numel() == 0` leaves no trace in it.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple
from unittest.mock import patch

import sympy
import torch
from torch.fx.experimental import sym_node, symbolic_shapes

_RELATIONS = {"eq": sympy.Eq, "ne": sympy.Ne, "lt": sympy.Lt, "le": sympy.Le, "gt": sympy.Gt, "ge": sympy.Ge}
_PYTORCH = Path(torch.__file__).parent
_CONVERT_TO_BOOL = (torch.__file__, sym_node.__file__, symbolic_shapes.__file__)
# If plain tracing fails, the exporter has Dynamo interpret the model's code.
_INTERPRETERS = (_PYTORCH / "_dynamo" / "symbolic_convert.py", _PYTORCH / "_dynamo" / "variables")
_CALLS_FOR_INTERPRETER = _PYTORCH / "_dynamo" / "utils.py"

Lengths = Mapping[sympy.Symbol, sympy.Integer]


class Branch(NamedTuple):
    condition: sympy.Basic  # The condition as it held for the example inputs.
    location: str  # Where the model's code branches, for the error message.


def _is_guard_of_dynamo(frame: FrameType) -> bool:
    """Return whether the frame is a function that Dynamo wrote to check its own assumptions.

    Dynamo writes one when it compiles the body of a loop, as for an LSTM.
    """
    return frame.f_code.co_name == "guard" and "__name__" not in frame.f_globals


def _location_in_model(entry_file: str) -> str | None:
    """Describe where the model's code called into PyTorch's `entry_file`, or return None if PyTorch is the caller."""
    frame, entry = inspect.currentframe(), None
    while frame and frame.f_code.co_filename in (__file__, *_CONVERT_TO_BOOL):
        entry, frame = frame.f_code.co_filename, frame.f_back
    if frame is None or _is_guard_of_dynamo(frame):
        return None
    path = Path(frame.f_code.co_filename)
    if any(map(path.is_relative_to, _INTERPRETERS)):
        return "the model's code"
    # An op in C++ has no frame, so the model seems to be the caller. But that call bypasses `entry_file`.
    is_own = entry == entry_file and (path == _CALLS_FOR_INTERPRETER or not path.is_relative_to(_PYTORCH))
    return f"line {frame.f_lineno} of {path.name}" if is_own else None


def is_false_for(lengths: Lengths, condition: sympy.Basic) -> bool:
    try:
        return condition.xreplace(lengths) is sympy.false
    except ZeroDivisionError:
        return True


@contextmanager
def recording_branches(pretended: Lengths) -> Iterator[list[Branch]]:
    """Yield a list that collects the branches that the model takes while it is traced.

    A condition that the `pretended` lengths decide gets their answer. Any other gets the example's.
    """
    branches: list[Branch] = []

    def comparing(compare: Callable[..., Any], relation: type) -> Callable[..., Any]:
        def keep_as_written(left: Any, right: Any) -> Any:
            result = compare(left, right)
            if isinstance(right, sym_node.SymNode):
                result.as_written = partial(relation, left._expr, right._expr, evaluate=False)
                # `n > 1 and ...` gives the comparison itself if that is false, and an op may take only a plain bool.
                if pretended and result.has_hint() and _location_in_model(sym_node.__file__):
                    held = result.as_written() if result.hint else result.as_written().negated
                    return left.wrap_bool(not result.hint) if is_false_for(pretended, held) else result
            return result

        return keep_as_written

    def deciding(decide: Callable[..., bool]) -> Callable[..., bool]:
        def record(node: Any, *location: Any) -> bool:
            answer = decide(node, *location)
            if (where := _location_in_model(torch.__file__)) is None:
                return answer
            condition = node.as_written() if hasattr(node, "as_written") else node._expr
            if not answer:
                condition = condition.negated if condition.is_Relational else sympy.Not(condition)
            if pretended and is_false_for(pretended, condition):
                return not answer
            branches.append(Branch(condition, where))
            return answer

        return record

    with ExitStack() as patches:
        node = sym_node.SymNode
        for name, relation in _RELATIONS.items():
            patches.enter_context(patch.object(node, name, comparing(getattr(node, name), relation)))
        for name in ("guard_bool", "expect_true"):
            patches.enter_context(patch.object(node, name, deciding(getattr(node, name))))
        yield branches
