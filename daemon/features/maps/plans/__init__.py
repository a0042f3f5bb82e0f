"""Plans: the graph of steps that is written from a map, and that the person confirms."""
