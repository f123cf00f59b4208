"""Python's collector, kept from searching a compiler's many small objects again and again."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_NEW_OBJECTS = 3_000_000  # between searches; some 300 MB, of which little is garbage


@contextmanager
def rare_collections() -> Iterator[None]:
    thresholds = gc.get_threshold()
    gc.set_threshold(_NEW_OBJECTS, *thresholds[1:])
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def collect_rarely_until_exit() -> None:
    """For a process that ends with its command: what is left then is not worth searching."""
    gc.set_threshold(_NEW_OBJECTS)
    atexit.register(gc.freeze)
