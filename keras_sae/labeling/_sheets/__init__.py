"""Labels that are kept apart from their table.

Out: `writing` makes a sheet whose rows have `keys`, and `label_studio` its tasks. In: `reading`
knows each format by its own columns, and `placing` finds the rows by `comparing` their cells.
"""
