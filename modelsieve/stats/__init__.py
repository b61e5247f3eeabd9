"""The statistics: arrays in, arrays and frozen dataclasses out."""
