from pathlib import Path

import pytest


@pytest.fixture
def shared():
    """The folder of third-party programs and data beside the repository. Tests that need it skip without it."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("../shared is absent")
    return folder
