"""The least-squares fitter. The rows are reduced to a triangle, which holds every subset's fit."""
