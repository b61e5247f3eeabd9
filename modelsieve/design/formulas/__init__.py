"""This package reads and writes R's formulas. Nothing in one is ever evaluated.

`syntax` makes a tree of the text, `calls` and `algebra` make terms of the tree, and `reading` puts
them in a spec. formulaic and patsy would bring pandas, and leave a call's arguments to `eval`.
"""
