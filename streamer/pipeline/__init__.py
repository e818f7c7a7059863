"""The batch loops, and the order in which they deliver and save."""
