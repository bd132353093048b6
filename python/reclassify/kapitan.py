"""An inventory backend for Kapitan, and a launcher, because Kapitan has no plugin discovery."""

import logging
import os
from typing import Any

import kapitan.cli
import kapitan.inventory
from kapitan.errors import InventoryError as KapitanError
from kapitan.inventory.backends.reclass import get_reclass_config

from . import Inventory, InventoryError

_log = logging.getLogger(__name__)


class Backend(kapitan.inventory.Inventory):  # type: ignore[misc]
    def render_targets(self, targets: Any = None, ignore_class_not_found: bool = False) -> None:
        directory = os.path.abspath(self.inventory_path)
        settings = get_reclass_config(directory, ignore_class_not_found, self.compose_target_name)
        # Kapitan finds targets and classes from this directory, regardless of the settings file.
        settings = {"dialect": "kapitan"} | settings | {"inventory_base_uri": directory}
        try:
            nodes = Inventory(directory, **settings).fleet()["nodes"]
        except InventoryError as error:
            # Kapitan exits without printing the exception.
            _log.error("%s", error.report)
            raise KapitanError(error.report) from None
        for name, node in nodes.items():
            for section in ("parameters", "classes", "applications", "exports"):
                setattr(self.targets[name], section, node[section])


def main() -> int:
    """Runs Kapitan with this backend registered as the default and as `reclassify`."""
    for name in (kapitan.inventory.InventoryBackends.DEFAULT, "reclassify"):
        kapitan.inventory.AVAILABLE_BACKENDS[name] = lambda: Backend
    return int(kapitan.cli.main())
