"""Corpora as they are shipped, read as samples."""
