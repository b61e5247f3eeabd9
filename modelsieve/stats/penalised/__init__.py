"""The lasso, the elastic net, ridge and the group lasso, for tables and for curves.

`descent` solves a penalised quadratic, and is all that curves need. `path` takes any family to it,
for several folds at once, and `tuning` chooses the penalty.
"""
