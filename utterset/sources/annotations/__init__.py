"""Parsers of annotated text, which both corpora and metrics read."""
