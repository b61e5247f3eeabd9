"""A rating, or any classes that have an order."""
