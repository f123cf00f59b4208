"""The Program: arrays defined from arrays. Every front end writes one and the scheduler reads it."""

from hwgen.ir import ops

__all__ = ["ops"]
