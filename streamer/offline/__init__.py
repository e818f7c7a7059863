"""Work on a whole source with no side effects: scoring it, and measuring that against its labels."""
