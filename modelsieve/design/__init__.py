"""This package turns a spec and a table into a `Design`. Start at `checks.check_regression`."""

from modelsieve.design.absorption import Absorbed
from modelsieve.design.building import apply_encoding, build_design, regression_design
from modelsieve.design.checks import check_regression, check_terms
from modelsieve.design.dependence import Dependence
from modelsieve.design.design import Design, left_out_warning, rows_left, unseen_warnings
from modelsieve.design.encoding import Encoding, Variable
from modelsieve.design.terms import find_terms

__all__ = [
    "Absorbed",
    "Dependence",
    "Design",
    "Encoding",
    "Variable",
    "apply_encoding",
    "build_design",
    "check_regression",
    "check_terms",
    "find_terms",
    "left_out_warning",
    "regression_design",
    "rows_left",
    "unseen_warnings",
]
