"""Corpora that are listed in a table, with a row for each example."""
