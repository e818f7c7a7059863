"""Pictures: one self-contained HTML page about a scored file, stored models, or both."""
