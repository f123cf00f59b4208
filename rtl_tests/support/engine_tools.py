"""Force a small network onto the engine."""

from dataclasses import replace

from hwgen.ir.shapes import power_of_two_above
from hwgen.lower.search import on_engine
from hwgen.schedule.engine.rolling import Rolling, Shape


def on_small_engine(program, options, lanes=2, finished=1, room=1, **rings):
    """Its rings are `room` times the least that will do, so that maps are cut into bands and the rings wrap."""
    rolling = Rolling(program, options.memory)
    least = rolling.hungriest(lanes)[0], rolling.weights_reread(lanes)
    map_words, weight_words = (room * power_of_two_above(max(words, 2)) for words in least)
    shape = Shape(lanes, map_words, weight_words, min(finished, lanes))
    return on_engine(program, options, rolling.roll(replace(shape, **rings)))
