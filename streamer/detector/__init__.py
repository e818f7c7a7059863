"""The table of keys over the model."""
