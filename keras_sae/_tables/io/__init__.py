"""Files to tables of cells, and results to files."""
