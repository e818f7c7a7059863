"""Scoring a whole file with no side effects, and finding the incidents in the outcome."""
