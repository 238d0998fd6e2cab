"""Which rows have a label, and what it is. Every rule about labels is in this package.

`marks` has the rules for what means "no label", and `tasks` those for classes or quantities.
`classes` and `targets` read the one and the other, `tag_input` several tags a row, and `names` the
classes that a user names. `typos` finds slips among them. The rest apply the rules for each caller:
`files` for the command line, `fitting` and `tags` for the estimators, and `rows` for suggestions
and folds.
"""
