"""What the person on call can do to a running detector: `streamer models`, and a reload of the rules."""
