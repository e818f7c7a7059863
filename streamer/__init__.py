"""A streaming anomaly detector."""
