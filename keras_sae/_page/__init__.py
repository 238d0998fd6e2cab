"""The page of `keras-sae label`: a server on this machine, and its static files."""

from keras_sae._page._server import Server

__all__ = ["Server"]
