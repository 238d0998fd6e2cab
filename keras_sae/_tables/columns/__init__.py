"""Parsed columns to the features that a model takes.

Each kind of column is a class, and `kinds` lists them. `inference` picks a column's kind,
`learning` fits the columns of a training table, and `preparation` applies them to any table.
"""
