"""Text tables: CSV and its kin, aligned columns and bare numbers."""
