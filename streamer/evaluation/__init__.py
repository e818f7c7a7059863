"""Measures detection against a user's own labels."""
