"""Prepared data on disk: Arrow shards and their manifest."""
