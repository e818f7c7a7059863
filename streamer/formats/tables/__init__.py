"""Text tables: CSV and its kin, aligned columns and bare numbers."""

from streamer.formats.tables.parser import MessageTable, TableParser

__all__ = ["MessageTable", "TableParser"]
