"""S3, GCS and Azure: reading and writing objects, and the paths that stand in for them."""
