"""Where libraries keep compiled code and fonts, for a user who has no writable home."""

import os
from pathlib import Path
from tempfile import TemporaryFile

FOLDERS = {"NUMBA_CACHE_DIR": "numba", "TRITON_CACHE_DIR": "triton", "MPLCONFIGDIR": "matplotlib"}


def place_caches(data: Path) -> None:
    """Point child processes to the data folder, if the home cannot take their caches."""
    try:
        TemporaryFile(dir=Path.home()).close()
    except (OSError, RuntimeError):  # the latter for a user with no home at all
        for variable, name in FOLDERS.items():
            os.environ.setdefault(variable, str(data.resolve() / "cache" / name))
