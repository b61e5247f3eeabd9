"""An additive model of a table: a curve for each number, shrunken levels, and a few pairs.

`axes` puts each term on a grid of nodes, and `blocks` builds basis functions on those. `evidence`
learns how much of each block the data support, `candidates` proposes more blocks, and `fitting`
takes turns between the two. `model` is what comes of it.
"""
