"""Layouts that keep a corpus in shards, which are read where they lie."""
