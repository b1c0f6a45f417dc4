"""From samples, or TFRecords, to shards."""
