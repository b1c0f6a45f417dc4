"""The built-in corpora, a file for each. They use only the names that a plug-in has."""
