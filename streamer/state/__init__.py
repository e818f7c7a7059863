"""The stored form of a model, and the places that keep it."""
