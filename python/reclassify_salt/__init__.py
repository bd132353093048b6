"""The Salt extension. Salt executes its module files for each request, so the state is kept here.

This is a separate package because Salt treats a module that fails to import as an empty pillar.
The native library is imported only within a request, where a failure becomes `_errors`.
"""

import logging
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reclassify import Inventory

RECLASS_DEFAULT_BASE = "/etc/reclass"

_log = logging.getLogger(__name__)
_inventories: dict[str, "Inventory"] = {}


def run_request(
    options: Mapping[str, Any], render_result: Callable[["Inventory"], dict[str, Any]]
) -> dict[str, Any]:
    """Calls `render_result` with the cached inventory for `options`.

    Salt sends an exception's text to the minion, so the full error goes only to the log.
    """
    from reclassify import InventoryError, SaltInventory

    settings = dict(options)
    cache_key = repr(settings)
    if cache_key not in _inventories:
        base_directory = settings.pop("inventory_base_uri", RECLASS_DEFAULT_BASE) or "."
        _inventories[cache_key] = SaltInventory(base_directory, **settings)
    try:
        return render_result(_inventories[cache_key])
    except InventoryError as error:
        _log.error("%s", error.report)
        raise RuntimeError("; ".join(error.summaries)) from None


def get_requested_environment(options: Mapping[str, Any], request: Mapping[str, Any]) -> str | None:
    """Returns the environment in the minion's `request`, if `options` allow an override."""
    if not options.get("allow_adapter_env_override"):
        return None
    return request.get("pillarenv") or request.get("saltenv") or None
