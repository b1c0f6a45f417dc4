"""Writes the settings of a run, however they were given, as a gin file."""
