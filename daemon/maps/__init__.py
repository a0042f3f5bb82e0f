"""Maps of ideas: the tree, its rules and its exports."""
