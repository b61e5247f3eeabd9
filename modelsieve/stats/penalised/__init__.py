"""The lasso, the elastic net, ridge and the group lasso, for tables and for curves.

`descent` solves a penalised `quadratic`, and is all that curves need. `working` keeps such a model
of one fit's deviance, `path` takes several folds' down the values of λ, and `tuning` chooses one.
Before that, `scaling` standardises the columns, and `condensing` shortens a long table.
"""
