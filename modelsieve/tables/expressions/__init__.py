"""SQL's expressions over one row of one table.

sqlglot parses them, and only the operations listed here are carried out. polars' own SQL would not
do: it opens the files that a subquery names as it parses, and lets whole numbers overflow.
"""
