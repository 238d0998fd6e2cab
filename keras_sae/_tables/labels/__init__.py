"""Which rows have a label, and what it is. Every rule about labels is in this package.

`marks` has the rules for what means "no label", and `inference` those for classes or quantities.
`classes` and `targets` read the one and the other, `tag_input` several tags a row, and `names` the
classes that a user names. `typos` finds slips among them. `files` turns a project's text into `y`,
`fitting` and `tags` turn `y` into what an estimator trains on, and `rows` into which rows have one.
"""
