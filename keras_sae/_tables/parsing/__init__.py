"""Cells to numbers, dates and categories, however a table writes them."""
