"""Positive amounts whose spread grows with their mean."""
