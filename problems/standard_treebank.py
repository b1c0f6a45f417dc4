"""Penn Treebank parsing as papers score it."""
