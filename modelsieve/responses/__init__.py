"""The kinds of response, one folder each. `base` says what a folder supplies."""
