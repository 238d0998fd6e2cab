"""The searches and recipes behind the zoo and the papers' tables."""
