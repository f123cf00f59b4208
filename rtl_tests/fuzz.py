"""Run random programs three ways, on all cores, for as long as asked. `make fuzz` calls this."""

import argparse
import contextlib
import io
import multiprocessing
import sys
import time
import traceback

from test_random_programs import check_seed


def attempt(seed):
    """The seed, and the program with what went wrong if anything did."""
    with contextlib.redirect_stdout(io.StringIO()) as said, contextlib.redirect_stderr(io.StringIO()):
        try:
            check_seed(seed)
        except Exception:
            return seed, said.getvalue() + traceback.format_exc(limit=-3)
    return seed, None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, help="default: all cores")
    arguments = parser.parse_args()
    end, tried, faults = time.monotonic() + 60 * arguments.minutes, 0, 0
    with multiprocessing.Pool(arguments.jobs) as pool:
        for seed, fault in pool.imap(attempt, range(arguments.first, arguments.first + 100_000)):
            tried, faults = tried + 1, faults + bool(fault)
            if fault:
                print(f"seed {seed}:\n{fault}", flush=True)
            if time.monotonic() > end:
                break
    print(f"{tried - faults} passed, {faults} failed, from seed {arguments.first}")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
