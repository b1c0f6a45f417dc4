"""TIMIT as papers score it: phones, and characters."""
