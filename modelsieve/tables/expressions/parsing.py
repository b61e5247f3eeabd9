"""This module turns an expression's text into a tree, or names the place of its mistake."""

import re
from functools import lru_cache

from sqlglot import Dialect, ParseError, TokenError, exp, parser, tokens
from sqlglot.tokenizer_core import Token, TokenType

from modelsieve.words import shown

_MOST_NESTING, _MOST_DEPTH = 20, 200
_SYNTAX = {
    TokenType[name]
    for name in """
    VAR IDENTIFIER NUMBER STRING NULL TRUE FALSE L_PAREN R_PAREN COMMA DOT PLUS DASH STAR SLASH MOD
    CARET DPIPE EQ NEQ LT LTE GT GTE AND OR NOT IN IS BETWEEN LIKE ILIKE CASE WHEN THEN ELSE END
    ALIAS DCOLON FROM DISTINCT
    """.split()  # noqa: SIM905
}
"""Any other word is a name. So no statement is parsed, nor a type that sqlglot backtracks over."""
_NESTING = {TokenType.L_PAREN: 1, TokenType.CASE: 1, TokenType.R_PAREN: -1, TokenType.END: -1}
_VALUE_ENDS = {
    TokenType[name] for name in ("VAR", "IDENTIFIER", "NUMBER", "STRING", "NULL", "TRUE", "FALSE")
} | {TokenType.R_PAREN, TokenType.END, *parser.Parser.TYPE_TOKENS}
_QUOTES = "A name with spaces or signs goes in double quotes, and text in single ones."


class ExpressionError(Exception):
    """An ExpressionError is a mistake at a character of the expression, counted from 0."""

    def __init__(self, start: int, message: str) -> None:
        super().__init__(f"at position {start + 1}, {message}")


class _Expressions(Dialect):
    """This dialect keeps every function under the name that it was written with."""

    class Tokenizer(tokens.Tokenizer):
        IDENTIFIERS = ['"', "`"]  # noqa: RUF012
        KEYWORDS = tokens.Tokenizer.KEYWORDS | {"**": TokenType.CARET}
        # `a--1` is a subtraction, and a column may be named `show`.
        COMMENTS, COMMANDS = [], set()

    class Parser(parser.Parser):
        FUNCTIONS, NO_PAREN_FUNCTIONS = {}, {}
        FUNCTION_PARSERS = {k: parser.Parser.FUNCTION_PARSERS[k] for k in ("CAST", "EXTRACT")}  # noqa: RUF012
        NO_PAREN_FUNCTION_PARSERS = {"CASE": parser.Parser.NO_PAREN_FUNCTION_PARSERS["CASE"]}  # noqa: RUF012
        EXPONENT = {TokenType.CARET: exp.Pow}  # noqa: RUF012


@lru_cache(128)
def parse(text: str) -> exp.Expr:
    dialect = _Expressions()
    try:
        words = dialect.tokenize(text)
    except TokenError:
        closed = re.match(r"""(?:[^'"`]|'[^']*'|"[^"]*"|`[^`]*`)*+""", text)
        assert closed
        raise ExpressionError(closed.end(), "a quotation mark is never closed.") from None
    if not words:
        raise ExpressionError(0, "the expression is empty.")
    _narrow(words)
    try:
        trees = dialect.parser().parse_into(exp.Condition, words, text)
    except ParseError as error:
        raise _syntax_error(error, words) from None
    if not trees or trees[0] is None:
        raise ExpressionError(words[0].start, f"{shown(words[0].text)} is not expected.")
    if _depth(trees[0]) > _MOST_DEPTH:
        raise ExpressionError(0, f"over {_MOST_DEPTH} operations follow each other. Split them.")
    return trees[0]


def start_of(node: exp.Expr) -> int:
    """Return where a node's first name or value stands, or else that of the node around it."""
    starts = [own.meta["start"] for own in node.walk() if "start" in own.meta]
    return min(starts) if starts else start_of(node.parent) if node.parent else 0


def name_of(column: exp.Column) -> str:
    """Return a column's name. There is only one table, so a dot is part of the name."""
    return ".".join(part.name for part in column.parts)


def _narrow(words: list[Token]) -> None:
    """Make names of the keywords that expressions have no use for, and refuse other signs."""
    depth = 0
    for at, word in enumerate(words):
        kind, before = word.token_type, words[at - 1].token_type if at else None
        after = words[at + 1].token_type if at + 1 < len(words) else None
        if kind == TokenType.STAR and before not in _VALUE_ENDS:
            raise ExpressionError(word.start, "'*' is not expected.")
        if (depth := depth + _NESTING.get(kind, 0)) > _MOST_NESTING:
            raise ExpressionError(word.start, f"brackets are nested over {_MOST_NESTING} deep.")
        if kind == TokenType.SELECT or (
            word.text.upper() == "OVER" and before == TokenType.R_PAREN
        ):
            raise ExpressionError(
                word.start, "there is a query, but only a row's cells can be used."
            )
        is_type = before in (TokenType.ALIAS, TokenType.DCOLON) and after != TokenType.LT
        is_date = kind in (TokenType.DATE, TokenType.TIMESTAMP) and after == TokenType.STRING
        if kind in _SYNTAX or is_date or (is_type and kind in parser.Parser.TYPE_TOKENS):
            continue
        if not word.text[:1].isalpha():
            raise ExpressionError(word.start, f"{shown(word.text)} is not understood. {_QUOTES}")
        word.token_type = TokenType.VAR


def _syntax_error(error: ParseError, words: list[Token]) -> ExpressionError:
    found = error.errors[0] if error.errors else {}
    place = found.get("line"), found.get("col")
    word = next((word for word in words if (word.line, word.col) == place), words[-1])
    description = found.get("description") or ""
    if wanted := re.match(r"Expect(?:ing|ed) (\)|END|AS|FROM)", description):
        message = f"{wanted[1]!r} is missing near {shown(word.text)}."
    elif description.startswith("Required"):
        message = f"a value is missing near {shown(word.text)}."
    else:
        message = f"{shown(word.text)} is not expected. {_QUOTES}"
    return ExpressionError(word.start, message)


def _depth(tree: exp.Expr) -> int:
    level, depth = [tree], 0
    while level := [child for node in level for child in node.iter_expressions()]:
        depth += 1
    return depth
