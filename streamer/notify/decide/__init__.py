"""Decides which incidents and silences page. Start at `decider.py`."""
