"""Costly results that are kept between runs. A cache that is damaged, full or read-only only makes a run slower."""

import contextlib
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hwgen.system import tools
from hwgen.system.files import replace_files

_SEAL_BYTES = hashlib.sha256().digest_size


@dataclass(frozen=True)
class Cache:
    """A folder in the user's cache. Beyond `limit` bytes, the entries that were used longest ago are dropped.

    A key is a digest, in hexadecimal, of all that its entry depends on.
    """

    name: str
    limit: int

    @property
    def folder(self) -> Path:
        return tools.cache() / self.name

    def get(self, key: str) -> bytes | None:
        try:
            entry = (self.folder / key).read_bytes()
        except OSError:
            return None
        with contextlib.suppress(OSError):
            (self.folder / key).touch()
        seal, content = entry[:_SEAL_BYTES], entry[_SEAL_BYTES:]
        return content if seal == _seal(key, content) else None

    def put(self, contents: Mapping[str, bytes]) -> None:
        """By key. Give them together: a call looks at every entry, and there may be ten thousand."""
        if not contents:
            return
        with contextlib.suppress(OSError):  # also where another process drops the same entries
            replace_files(self.folder, {key: _seal(key, content) + content for key, content in contents.items()})
            entries = [(path.stat(), path) for path in self.folder.iterdir() if path.is_file()]
            total = 0
            for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
                total += status.st_size
                if total > self.limit:
                    path.unlink()


def _seal(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()
