"""A validator's faults as sentences."""

from collections.abc import Mapping, Sequence
from typing import Any

_MOST_FAULTS = 5
_REASONS = {
    "missing": "this field is required",
    "list_type": "this must be a list, in square brackets even with one item",
    "model_type": "this must be an object, in braces",
}


def explain(faults: Sequence[Mapping[str, Any]]) -> str:
    """Each fault's field and reason. The value is not echoed: it may be huge, or not JSON."""
    said = (f"{_field(fault)}: {_reason(fault)}" for fault in faults)
    sentences = list(dict.fromkeys(text if text[-1] in ".?" else f"{text}." for text in said))
    rest = len(sentences) - _MOST_FAULTS
    return " ".join(sentences[:_MOST_FAULTS]) + (f" And {rest} more." if rest > 0 else "")


def _field(fault: Mapping[str, Any]) -> str:
    steps = fault["loc"][1:] if fault["loc"][:1] in (("query",), ("header",)) else fault["loc"]
    if fault["type"] == "unknown_field":
        steps = (*steps, fault["ctx"]["field"])
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in steps)
    return path.removeprefix(".") or "The request"


def _reason(fault: Mapping[str, Any]) -> str:
    return _REASONS.get(fault["type"]) or str(fault["msg"]).removeprefix("Value error, ")[:400]
