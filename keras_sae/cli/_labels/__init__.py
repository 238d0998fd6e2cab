"""Labels that are kept apart from their table.

Out: `sheets` makes the rows to label, each with one of the `keys`, for a `workbook`, Label Studio's
`tasks` or CSV. In: `files` reads labels, those of labeling tools through `exports`. `by_key` and
`by_cells` find their rows, `merging` puts them into the table, and `spelling` checks them.
"""
