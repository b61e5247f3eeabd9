"""This module parses a formula into a tree, with R's order of operations."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from modelsieve.errors import InputError
from modelsieve.words import shown

_TOKEN = re.compile(
    r"""(?P<name>`(?:[^`\\]|\\.)*`)
    |(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<symbol>\*\*|==|%\w*%|[-~+*/:^(),=|`"'])
    |(?P<number>[0-9]+\.?[0-9]*(?![^-\s~+*/:^(),=|]))
    |(?P<word>[^-\s~+*/:^(),=|`"']+)""",
    re.VERBOSE | re.DOTALL,
)
_LEVELS = (("=",), ("==",), ("+", "-"), ("*", "/"), (":",), ("^", "**"))
"""The operators, from the loosest to the tightest."""
_DEEPEST = 30
_BAR = "`|` is not taken. For fixed effects use `absorb`, and for related rows `cluster`"


class Node(NamedTuple):
    """A Node is a piece of a formula, which starts `at` a character.

    A `word` is a name without backticks. A `chain` is its `parts` with one of the `operators`
    before each, so a long sum is no deeper than a short one. The first is empty, or a sign.
    """

    kind: Literal["name", "word", "text", "number", "symbol", "call", "chain", "end"]
    text: str
    at: int
    parts: Sequence["Node"] = ()
    operators: Sequence[str] = ()

    def fault(self, problem: str) -> InputError:
        return InputError(f"{self.place}: {problem}.")

    @property
    def place(self) -> str:
        return f"formula: at character {self.at + 1}"

    def joins(self, *operators: str) -> bool:
        """Say whether this is two parts around one of these operators."""
        return len(self.parts) == 2 and list(self.operators) in [["", own] for own in operators]


def parse(formula: str) -> tuple[Node, Node]:
    """Return the trees of the two sides of a formula."""
    parser = _Parser(formula)
    if parser.sees("~") or not any(token[:2] == ("symbol", "~") for token in parser.tokens):
        raise InputError("formula: write the response, then `~`, then the terms, as in y ~ a + b.")
    left = parser.chain()
    parser.expect("~")
    right = parser.chain()
    if parser.next.kind != "end":
        raise parser.unexpected("an operator such as `+`")
    return left, right


class _Parser:
    def __init__(self, formula: str) -> None:
        found = [_token(match) for match in _TOKEN.finditer(formula)]
        self.tokens = [Node("end", "", len(formula)), *reversed(found)]

    @property
    def next(self) -> Node:
        return self.tokens[-1]

    def sees(self, *symbols: str) -> bool:
        return self.next.kind == "symbol" and self.next.text in symbols

    def expect(self, symbol: str) -> None:
        if not self.sees(symbol):
            raise self.unexpected(f"`{symbol}`")
        self.tokens.pop()

    def unexpected(self, wanted: str) -> InputError:
        token = self.next
        if token.kind == "end":
            return token.fault(f"it ends where {wanted} should follow")
        if self.sees("|"):
            return token.fault(_BAR)
        if self.sees("`", '"', "'"):
            return token.fault("this quotation mark is never closed")
        hint = "" if token.kind == "symbol" else ". Put a name with spaces between backticks"
        return token.fault(f"{wanted} should come here, not {shown(token.text)}{hint}")

    def chain(self, level: int = 0, depth: int = 0) -> Node:
        if level == len(_LEVELS):
            return self.operand(depth)
        at, is_signed = self.next.at, "-" in _LEVELS[level] and self.sees("+", "-")
        operators = [self.tokens.pop().text if is_signed else ""]
        parts = [self.chain(level + 1, depth)]
        while self.sees(*_LEVELS[level]):
            operators.append(self.tokens.pop().text)
            if operators[-1] == "+" and self.sees("-"):  # As in `a + -1`.
                operators[-1] = self.tokens.pop().text
            parts.append(self.chain(level + 1, depth))
        return parts[0] if operators == [""] else Node("chain", "", at, parts, operators)

    def operand(self, depth: int) -> Node:
        if depth > _DEEPEST:
            raise self.next.fault(f"brackets may be nested {_DEEPEST} deep at most")
        if self.sees("("):
            self.tokens.pop()
            inner = self.chain(0, depth + 1)
            self.expect(")")
            return inner
        if self.next.kind in ("symbol", "end"):
            raise self.unexpected("a term")
        token = self.tokens.pop()
        if token.kind != "word" or not self.sees("("):
            return token
        arguments: list[Node] = []
        while not arguments or self.sees(","):
            self.tokens.pop()
            arguments.append(self.chain(0, depth + 1))
        self.expect(")")
        return Node("call", token.text, token.at, arguments)


def _token(match: re.Match[str]) -> Node:
    kind, text = match.lastgroup, match[0]
    if kind in ("name", "text"):
        text = re.sub(r"\\(.)", r"\1", text[1:-1], flags=re.DOTALL)
    return Node(kind, text, match.start())  # type: ignore[arg-type]
