"""This module expands the right side of a formula into terms, by Wilkinson and Rogers's rules."""

from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from typing import Any

import polars as pl

from modelsieve.design.formulas import calls
from modelsieve.design.formulas.calls import Product
from modelsieve.design.formulas.syntax import Node
from modelsieve.errors import LimitError
from modelsieve.schemas.terms import MAX_TERMS, Interaction, SimpleTerm, Term, label

Sum = dict[frozenset[SimpleTerm], Product]
"""Terms in their order. `a:b` and `b:a` have one key."""

DOT = ""
"""No column has this name, so it can stand for `.` until the default predictors are known."""

_MOST_PARTS = 5
_ORDERS = [str(order + 1) for order in range(_MOST_PARTS)]
_MOST_STEPS = 10 * MAX_TERMS
"""Terms that are made and then taken away again cost time too."""


class Expansion:
    """An Expansion holds the `terms` of a right side in which `.` stands for those of `dot`.

    `fields` are the options that it sets. `removed` are the terms that were taken from a `.` that
    is still `DOT`.
    """

    def __init__(self, side: Node, table: pl.DataFrame, dot: Sequence[SimpleTerm] = (DOT,)) -> None:
        self._table, self._dot, self._steps = table, dot, 0
        self.fields: dict[str, Any] = {}
        self.removed: list[Product] = []
        self.has_dot = self.multiplies_dot = False
        found = self._added(side, is_outermost=True).values()
        self.products = sorted(found, key=len)

    @property
    def terms(self) -> list[Term]:
        return [_term(product) for product in self.products]

    def _expanded(self, node: Node) -> Sum:
        if node.kind == "word" and node.text == ".":
            self.has_dot = True
            return self._sum((term,) for term in self._dot)
        if _is_constant(node) or calls.role(node, self._table):
            raise node.fault("this can only be added to the whole model, outside any brackets")
        if node.kind != "chain":
            return self._sum(calls.products(node, self._table))
        if node.operators[-1] in ("+", "-"):
            return self._added(node)
        if node.operators[-1] in ("^", "**"):
            return self._crossed(node)
        if node.operators[-1] in ("=", "=="):
            raise node.fault("a comparison is no term. Make it a column first, with `derive`")
        terms = self._expanded(node.parts[0])
        for operator, part in zip(node.operators[1:], node.parts[1:], strict=True):
            right = self._expanded(part)
            if operator == "*":
                terms = self._joined(terms, right, self._times(terms.values(), right))
            elif operator == "/":
                terms = self._joined(terms, self._times([tuple(chain(*terms.values()))], right))
            else:
                terms = self._times(terms.values(), right)
        return terms

    def _added(self, node: Node, *, is_outermost: bool = False) -> Sum:
        is_sum = node.kind == "chain" and node.operators[-1] in ("+", "-")
        terms: Sum = {}
        signed = zip(node.operators, node.parts, strict=True) if is_sum else [("+", node)]
        for sign, part in signed:
            if is_outermost and _is_constant(part):
                self.fields["intercept"] = (part.text == "1") != (sign == "-")
            elif is_outermost and sign != "-" and (role := calls.role(part, self._table)):
                self._set(part, *role)
            elif sign == "-":
                self._take(self._expanded(part), terms)
            else:
                for key, product in self._expanded(part).items():
                    terms.setdefault(key, product)
        if len(terms) > MAX_TERMS:
            raise _too_many()
        return terms

    def _take(self, unwanted: Sum, terms: Sum) -> None:
        for key, product in unwanted.items():
            terms.pop(key, None)
            if frozenset([DOT]) in terms:
                self.removed.append(product)

    def _set(self, node: Node, field: str, value: Any) -> None:
        if field == "absorb":
            self.fields[field] = [*self.fields.get(field, []), *value]
        elif self.fields.setdefault(field, value) != value:
            raise node.fault(f"a formula takes one {node.text}()")

    def _crossed(self, node: Node) -> Sum:
        base, power = node.parts[:2]
        if len(node.parts) > 2 or power.kind != "number" or power.text not in _ORDERS:
            raise power.fault("terms are crossed to an order from 1 to 5. For a power, use I(x^7)")
        terms = once = self._expanded(base)
        if base.kind != "chain" and base.text != "." and len(once) == 1:
            raise node.fault("`^` crosses terms, so R would ignore this one. Write I(x^2)")
        for _ in range(int(power.text) - 1):
            terms = self._joined(terms, self._times(terms.values(), once))
        return terms

    def _times(self, left: Collection[Product], right: Sum) -> Sum:
        self.multiplies_dot |= any(DOT in product for product in chain(left, right.values()))
        return self._sum(tuple(dict.fromkeys(a + b)) for a in left for b in right.values())

    def _joined(self, *sums: Sum) -> Sum:
        return self._sum(product for own in sums for product in own.values())

    def _sum(self, products: Iterable[Product]) -> Sum:
        terms: Sum = {}
        for product in products:
            terms.setdefault(frozenset(product), product)
            self._steps += 1
            if len(product) > _MOST_PARTS:
                name = ":".join(map(label, product[: _MOST_PARTS + 1]))
                raise LimitError(f"formula: {name!r} multiplies more than {_MOST_PARTS} terms.")
            if len(terms) > MAX_TERMS or self._steps > _MOST_STEPS:
                raise _too_many()
        return terms


def _is_constant(node: Node) -> bool:
    return node.kind == "number" and node.text in ("0", "1")


def _term(product: Product) -> Term:
    return product[0] if len(product) == 1 else Interaction(interact=list(product))


def _too_many() -> LimitError:
    return LimitError(f"formula: it makes too many terms. The limit is {MAX_TERMS:,}.")
