"""The Bohrium front end: replay a recorded list of array instructions on traced NumPy arrays."""

from hwgen.frontends.bohrium.replay import read

__all__ = ["read"]
