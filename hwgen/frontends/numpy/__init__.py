"""The NumPy front end: run the user's function on arrays that record what is done to them."""

# Importing these modules fills the table of supported calls.
from hwgen.frontends.numpy import filters, indexing, models, ordering, products, reductions, selection, shapes, ufuncs  # noqa: F401
from hwgen.frontends.numpy.reader import read, trace

__all__ = ["read", "trace"]
