"""What request processes do for the routes.

A handler takes a `Context` and then arguments that can be pickled, or files. It may be killed at
any point and called again with the same arguments, so the ids of what it stores are among them.
"""
