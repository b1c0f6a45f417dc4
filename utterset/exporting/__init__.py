"""Writes a store out for other readers: as TFRecords, and as a TFDS data set."""
