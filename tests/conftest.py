import pytest

from encryption_support import home  # noqa: F401
from support import Inventory


@pytest.fixture
def inventory(tmp_path):
    """An inventory with empty nodes and classes directories."""
    root = tmp_path / "inventory"
    for directory in ("nodes", "classes"):
        (root / directory).mkdir(parents=True)
    return Inventory(root)
