"""Speech and text training data."""
