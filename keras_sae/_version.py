"""The version, apart from `__init__`, so that it can be read without starting a backend."""

__version__ = "0.2.0"
