"""A validator's faults as sentences, in the caller's words and not the validator's."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

Fault = Mapping[str, Any]

_MOST_FAULTS = 5
# pydantic puts the branch of a union that it tried into the field's path.
_BRANCH = re.compile(
    r"bool|int|float|str|constrained-\w+|(list|dict|literal|nullable|[\w-]*union|function-\w+)\[.*"
)
_TYPES = {
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "float_type": "a number",
    "float_parsing": "a number",
    "finite_number": "a finite number",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "string_type": "text",
    "list_type": "a list",
    "dict_type": "an object, in braces",
    "model_type": "an object, in braces",
    "literal_error": "{expected}",
}
_RULES = {
    "missing": "this field is required",
    "greater_than": "this must be above {gt}",
    "greater_than_equal": "this must be at least {ge}",
    "less_than": "this must be below {lt}",
    "less_than_equal": "this must be at most {le}",
    "too_short": "give at least {min_length}",
    "too_long": "give at most {max_length}",
    "string_too_short": "this must not be empty",
    "string_too_long": "this must be at most {max_length} characters long",
    "string_pattern_mismatch": "this must not be blank",
}


def explain(faults: Sequence[Fault]) -> str:
    """Name each field at fault, and why. The value is not echoed: it may be huge."""
    by_field = defaultdict(list)
    for fault in faults:
        by_field[_field(fault)].append(fault)
    # Where a union's right branch has a fault inside it, the other branches are beside the point.
    outer = {field[: step.start()] for field in by_field for step in re.finditer(r"[.\[]", field)}
    said = [f"{field}: {_reason(own)}" for field, own in by_field.items() if field not in outer]
    sentences = [text if text[-1] in ".?" else f"{text}." for text in said[:_MOST_FAULTS]]
    rest = len(said) - _MOST_FAULTS
    return " ".join(sentences) + (f" And {rest} more." if rest > 0 else "")


def _field(fault: Fault) -> str:
    steps = fault["loc"][1:] if fault["loc"][:1] in (("query",), ("header",)) else fault["loc"]
    if fault["type"] == "unknown_field":
        steps = (*steps, fault["ctx"]["field"])
    parts = [
        f"[{step}]" if isinstance(step, int) else f".{step[:80]}"
        for step in steps
        if isinstance(step, int) or not _BRANCH.fullmatch(step)
    ]
    # A term's form has the name of its key, as in `log.log`.
    path = "".join(part if part[0] == "." else "".join(run) for part, run in groupby(parts))
    return path.removeprefix(".") or "The request"


def _reason(faults: Sequence[Fault]) -> str:
    """Word a field's fault, by a broken rule if there is one and else by its types."""
    for fault in faults:
        if fault["type"] in _RULES:
            return _worded(_RULES, fault)
        if fault["type"] not in _TYPES:
            message = str(fault["msg"]).removeprefix("Value error, ")[:400]
            return message.replace("Input should be", "this must be")
    allowed = ", or ".join(dict.fromkeys(_worded(_TYPES, fault) for fault in faults))
    if allowed == _TYPES["list_type"]:
        return "this must be a list, in square brackets even with one item"
    is_list = isinstance(faults[0].get("input"), list)
    return f"this must be {allowed}" + (", and not a list" if is_list else "")


def _worded(templates: Mapping[str, str], fault: Fault) -> str:
    context = {name: _shown(value) for name, value in fault.get("ctx", {}).items()}
    return templates[fault["type"]].format_map(context)


def _shown(value: object) -> str:
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:,.12g}"
    return "false" if value == "False" else str(value)
