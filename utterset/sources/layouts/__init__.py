"""The built-in sources: a file for each layout of a corpus."""
