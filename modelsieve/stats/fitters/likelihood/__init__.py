"""The fitter of any likelihood, which it knows only through its `Family`."""
