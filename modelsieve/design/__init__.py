"""Terms and a table become a design matrix: `check_regression` first, then `build_design`."""

from modelsieve.design.checks import check_regression, check_terms, find_terms, rows_left
from modelsieve.design.encoding import Encoding, Variable
from modelsieve.design.matrix import Design, apply_encoding, build_design

__all__ = [
    "Design",
    "Encoding",
    "Variable",
    "apply_encoding",
    "build_design",
    "check_regression",
    "check_terms",
    "find_terms",
    "rows_left",
]
