"""A time to an event, under proportional hazards."""
