from operator import attrgetter, itemgetter
from pathlib import Path

import pytest

from hwgen.lower import build
from hwgen.plan.verify import verify_network, verify_plan

LONGEST_VERIFIED = 10_000  # cycles a frame


@pytest.fixture
def shared():
    """The folder of third-party programs and data beside the repository. Tests that need it skip without it."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("../shared is absent")
    return folder


@pytest.fixture(autouse=True)
def every_plan_is_verified(monkeypatch):
    """After each pass that makes or changes one, unless it is too long to step through."""

    def verified(name, verify, part_of, network_of=lambda part: part):
        def run(*arguments):
            result = unverified(*arguments)
            if network_of(part_of(result)).interval <= LONGEST_VERIFIED:
                verify(part_of(result))
            return result

        unverified = getattr(build, name)
        monkeypatch.setattr(build, name, run)

    verified("schedule", verify_network, itemgetter(0))
    verified("resize_at_run_time", verify_network, lambda network: network)
    verified("size_channels", verify_plan, itemgetter(0), attrgetter("network"))
