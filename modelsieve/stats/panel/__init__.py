"""Forecasts for units observed over periods, and their backtest."""
