"""This package holds the stored linear model: how it is made, saved and used to predict."""
