"""The rewrites that a Program goes through before it is scheduled, in their order."""

from collections.abc import Callable
from functools import partial

from hwgen.datapath.costs import CostModel
from hwgen.ir.program import Program
from hwgen.rewrite.columns import combine_columns_first
from hwgen.rewrite.factor import factor_products
from hwgen.rewrite.inline import fuse_chains, inline
from hwgen.rewrite.interleave import interleave_rows
from hwgen.rewrite.isolate import drop_unit_axes, isolate_outputs, isolate_reductions
from hwgen.rewrite.lookups import shrink_tables
from hwgen.rewrite.narrow import narrow
from hwgen.rewrite.padding import pad_last
from hwgen.rewrite.phases import accumulate_phases
from hwgen.rewrite.reductions import apply_tiles, separate_boxes, split_flat_axes, write_out_windows
from hwgen.rewrite.resample import resample_first
from hwgen.rewrite.siblings import pair_siblings
from hwgen.rewrite.sliding import slide_long_windows
from hwgen.rewrite.state_shapes import crop_states, unstack_states
from hwgen.rewrite.states import start_states_flat
from hwgen.rewrite.strides import skip_stuffed_zeros, thin_reductions
from hwgen.rewrite.tails import continue_streams
from hwgen.rewrite.turns import share_between_sides
from hwgen.rewrite.wraps import keep_early_rows
from hwgen.schedule.budget import Budget, is_better_rolled, rows_taking_turns

Pass = Callable[[Program], Program]


def passes(budget: Budget, model: CostModel, is_resizable: bool = False) -> list[Pass]:
    at_one_size: list[Pass] = [
        slide_long_windows,
        partial(interleave_rows, turns_for=partial(rows_taking_turns, budget, model)),
    ]
    return [
        drop_unit_axes,
        isolate_reductions,
        apply_tiles,
        isolate_outputs,
        unstack_states,  # now that only stages read them
        start_states_flat,
        fuse_chains,
        inline,  # so that a reduction's body shows what it multiplies and how it indexes
        crop_states,
        split_flat_axes,
        separate_boxes,
        partial(skip_stuffed_zeros, thins_filters=not is_resizable),
        partial(write_out_windows, interval=budget.interval, stays_rolled=partial(is_better_rolled, budget, model)),
        inline,  # the windows that were written out are now ordinary stages
        thin_reductions,  # those that remain
        continue_streams,
        pad_last,
        inline,  # the pads that have moved
        shrink_tables,
        share_between_sides,
        *([] if budget.is_given or is_resizable else [partial(pair_siblings, dsps=model.target.dsps)]),
        factor_products,
        accumulate_phases,
        narrow,
        resample_first,  # the rest come last, since inlining would undo them
        keep_early_rows,
        combine_columns_first,
        *([] if is_resizable else at_one_size),
    ]
