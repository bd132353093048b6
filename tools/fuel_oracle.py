"""Renders an expanded Fuel model with the reclass installed for this interpreter.

Usage: fuel_oracle.py MODEL. For each master's name on stdin, it writes the node files that
salt-formula-reclass would, and prints a line of JSON: {"nodes": ...} or {"refused": error_message}.
"""

import functools
import importlib
import json
import shutil
import sys
from pathlib import Path
from typing import Any

import yaml

core, errors, settings, storage = (
    importlib.import_module(f"reclass.{name}") for name in ("core", "errors", "settings", "storage.yaml_fs")
)


def render_nodes(model: Path, names: list[str]) -> dict[str, Any]:
    options = settings.Settings(yaml.safe_load((model / "reclass-config.yml").read_text()))
    # Without reclass's class cache, which carries values between nodes.
    files = storage.ExternalNodeStorage(str(model / "nodes"), str(model / "classes"), False)
    nodes = {name: core.Core(files, None, options).nodeinfo(name) for name in names}
    for node in nodes.values():
        del node["__reclass__"]
    return nodes


def generate_node_files(entries: dict[str, Any]) -> dict[str, str]:
    """Entries that share a name are one node, and values are written without quotes."""
    files = {}
    for name in {entry["name"] for entry in entries.values()}:
        node_entries = [entry for entry in entries.values() if entry["name"] == name]
        domain = node_entries[-1]["domain"]
        params = {key: value for entry in node_entries for key, value in entry.get("params", {}).items()}
        system = {"name": name, "domain": domain, "cluster": "default", "environment": "prd"}
        lines = [
            f"classes: {json.dumps([item for entry in node_entries for item in entry['classes']])}",
            "parameters:",
        ]
        lines += ["  _param:"] * bool(params) + [f"    {key}: {value}" for key, value in params.items()]
        files[f"{name}.{domain}"] = "\n".join([*lines, f"  linux: {json.dumps({'system': system})}"])
    return files


def render_deployment(model: Path, master: str) -> dict[str, Any]:
    generated = model / "nodes/_generated"
    shutil.rmtree(generated, ignore_errors=True)
    generated.mkdir()
    try:
        nodes = render_nodes(model, [master])
        files = generate_node_files(nodes[master]["parameters"]["reclass"]["storage"]["node"])
        for name, text in files.items():
            (generated / f"{name}.yml").write_text(text)
        return {"nodes": nodes | render_nodes(model, list(files))}
    except (errors.ReclassException, yaml.YAMLError) as error:
        return {"refused": str(error)}


if __name__ == "__main__":
    # Most of reclass's time goes into parsing the same references again.
    grammar = importlib.import_module("pyparsing").ParserElement
    grammar.parseString = functools.cache(grammar.parse_string)
    for line in sys.stdin:
        print(json.dumps(render_deployment(Path(sys.argv[1]), line.strip())), flush=True)
