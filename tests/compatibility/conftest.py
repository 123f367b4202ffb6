import shutil

import pytest


@pytest.fixture(scope="module")
def upgraded(request, launch_for_module):
    """A service whose private Redis starts from `store.aof` in the test module's `FIXTURES` directory."""
    directory = launch_for_module.folder / "data" / "redis"
    directory.mkdir(parents=True)
    shutil.copy(request.module.FIXTURES / "store.aof", directory / "appendonly.aof")
    return launch_for_module.service()
