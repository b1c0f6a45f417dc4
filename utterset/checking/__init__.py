"""Looks through prepared data for what would spoil a training run."""
