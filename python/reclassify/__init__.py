"""Renders reclass inventories."""

import logging
import os
from collections.abc import Mapping
from typing import Any

from . import _native

__all__ = ["Inventory", "InventoryError"]

_log = logging.getLogger(__name__)


class InventoryError(Exception):
    """An error in the inventory. Its text shows source lines, with recognized secrets masked."""

    def __init__(self, report: str, summaries: list[str]) -> None:
        super().__init__(report, summaries)
        self.report = report
        self.summaries = summaries
        """One line for each error, with no source line and no value."""

    def __str__(self) -> str:
        return self.report


class Inventory:
    """An inventory that stays in memory, and is reloaded when its files change.

    `settings` override those of `reclass-config.yml` in `directory`. Warnings go to `logging`.
    """

    _uses_salt_settings = False

    def __init__(self, directory: str | os.PathLike[str], /, **settings: Any) -> None:
        self._native = _native.Inventory(
            os.path.abspath(os.path.expanduser(directory)), settings, self._uses_salt_settings
        )

    def node(self, name: str) -> dict[str, Any]:
        """Returns the node's `classes`, `applications`, `parameters`, `exports` and `environment`."""
        return _log_warnings(*self._native.render_node(name))

    def pillar(
        self, name: str, *, environment: str | None = None, earlier: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        """Returns the pillar. `environment` replaces the node's, and `earlier` merges below its classes."""
        return _log_warnings(*self._native.render_pillar(name, environment, earlier))

    def top(self, name: str | None = None, *, environment: str | None = None) -> dict[str, Any]:
        """Returns `{environment: applications}`, or `{environment: {node: applications}}` without `name`."""
        return _log_warnings(*self._native.render_top(name, environment))

    def fleet(self) -> dict[str, Any]:
        """Returns all `nodes`, and the node names for each of the `classes` and `applications`."""
        return _log_warnings(*self._native.render_inventory())


class SaltInventory(Inventory):
    """Ignores reclass's settings in `reclass-config.yml`, as reclass does under Salt."""

    _uses_salt_settings = True


def _log_warnings(result: dict[str, Any], warnings: list[str]) -> dict[str, Any]:
    """Logs `warnings` and returns `result`."""
    for warning in warnings:
        _log.warning("%s", warning)
    return result
