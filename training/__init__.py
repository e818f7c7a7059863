"""Trains the weights that the model ships with, on generated streams alone."""
