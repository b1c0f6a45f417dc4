"""Audio files to arrays."""
