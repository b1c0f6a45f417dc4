"""Tensor2Tensor's hooks, TFRecords and helpers, as an adapter onto features and readers."""
