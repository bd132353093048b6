"""Pillars from a reclass inventory: `ext_pillar: [{reclassify: {inventory_base_uri: DIR}}]`."""

from typing import Any

import reclassify_salt

__virtualname__ = "reclassify"
# Salt sets this when it loads the module.
__opts__: dict[str, Any] = {}


def __virtual__() -> str:
    return __virtualname__


def ext_pillar(minion_id: str, pillar: dict[str, Any], **options: Any) -> dict[str, Any]:
    if state_directories := __opts__.get("file_roots", {}).get("base"):
        options.setdefault("inventory_base_uri", state_directories[0])
    environment = reclassify_salt.get_requested_environment(options, __opts__)
    earlier = pillar if options.get("propagate_pillar_data_to_reclass") else None
    return reclassify_salt.run_request(
        options, lambda inventory: inventory.pillar(minion_id, environment=environment, earlier=earlier)
    )
