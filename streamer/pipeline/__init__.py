"""The two loops, what they share, and the order in which they deliver and save."""
