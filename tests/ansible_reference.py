"""Renders templates with the real ansible-core. Runs in that program's virtual environment.

Reads `{"templates": [...], "variables": {...}, "plugins": [[kind, name], ...]}` from stdin. Writes each
template's output or error, and the documented options of each plugin.
"""

import copy
import json
import sys

from ansible.plugins import loader
from ansible.template import Templar, trust_as_template
from ansible.utils.plugin_docs import get_plugin_docs


def render_template(template, variables):
    templar = Templar(variables=copy.deepcopy(variables))
    try:
        # The `template` module does not escape backslashes either.
        return {"output": templar.template(trust_as_template(template), escape_backslashes=False)}
    except Exception as error:
        return {"error": str(error)}


def list_options(kind, name):
    plugin_loader = getattr(loader, f"{kind}_loader")
    documentation = get_plugin_docs(
        f"ansible.builtin.{name}", kind, plugin_loader, loader.fragment_loader, False
    )
    return [option for option in documentation[0].get("options", {}) if option != "_input"]


loader.init_plugin_loader()
request = json.load(sys.stdin)
response = {
    "results": [render_template(template, request["variables"]) for template in request["templates"]],
    "options": [list_options(kind, name) for kind, name in request["plugins"]],
}
json.dump(response, sys.stdout)
