"""Top data from a reclass inventory: `master_tops: {reclassify: {inventory_base_uri: DIR}}`."""

from typing import Any

import reclassify_salt

__virtualname__ = "reclassify"
# Salt sets this when it loads the module.
__opts__: dict[str, Any] = {}


def __virtual__() -> str:
    return __virtualname__


def top(opts: dict[str, Any], **_: Any) -> dict[str, Any]:
    options = __opts__["master_tops"][__virtualname__] or {}
    environment = reclassify_salt.get_requested_environment(options, opts)
    # The minion controls the id, and `None` would return the top data of all nodes.
    minion_id = str(opts["id"])
    return reclassify_salt.run_request(
        options, lambda inventory: inventory.top(minion_id, environment=environment)
    )
