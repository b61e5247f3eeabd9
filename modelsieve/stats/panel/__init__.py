"""Forecasts for units observed over periods, and their backtest.

The memories, priors and clipping bounds here come from no theory. They are the settings whose
accuracy `docs/methods/forecast.md` reports, so measure it again after changing one.
"""
