"""Full-text search: the index, reading a query, ranking and snippets."""
