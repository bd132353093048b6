"""Inventories of unusual shapes, each of which grows linearly with `size`."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import yaml

Files = Iterator[tuple[str, Any]]


def generate_deep_chain(size: int) -> Files:
    """20 nodes at the end of one chain of `size` classes."""
    for i in range(size):
        parameters = {"trail": [i], "last": i, f"level{i}": {"name": "${host}", "seen": "${last}"}}
        yield f"classes/c{i}", {"classes": [f"c{i - 1}"] if i else [], "parameters": parameters}
    for i in range(20):
        yield f"nodes/n{i}", {"classes": [f"c{size - 1}"], "parameters": {"host": f"n{i}"}}


def generate_huge_class(size: int) -> Files:
    """20 nodes with one class of `size` values and as many references to them."""
    table = {f"key{i}": f"value {i}" for i in range(size)}
    references = {f"use{i}": f"${{table:key{i}}}" + ("@${host}" if i % 10 == 0 else "") for i in range(size)}
    yield "classes/huge", {"parameters": {"table": table, "uses": references}}
    for i in range(20):
        yield (
            f"nodes/n{i}",
            {"classes": ["huge"], "parameters": {"host": f"n{i}", "table": {f"key{i}": "own"}}},
        )


def generate_class_name_references(size: int) -> Files:
    """`size` nodes that each pick eight classes by a site's parameters."""
    facts = [f"fact{i}" for i in range(8)]
    yield "classes/defaults", {"parameters": {"_param": {f"p{i}": i for i in range(500)}}}
    yield "classes/pick", {"classes": [f"{fact}.${{_param:{fact}}}" for fact in facts]}
    for site in range(10):
        yield f"classes/site/s{site}", {"parameters": {"_param": {fact: f"v{site}" for fact in facts}}}
        for fact in facts:
            yield (
                f"classes/{fact}/v{site}",
                {"parameters": {fact: {f"k{i}": f"${{_param:p{i}}}" for i in range(20)}}},
            )
    for i in range(size):
        yield f"nodes/n{i}", {"classes": ["defaults", f"site.s{i % 10}", "pick"], "parameters": {"id": i}}


def generate_kapitan_like(size: int) -> Files:
    """`size` targets of 400 kB each: components that merge over referenced defaults, and long texts."""
    dashboard = json.dumps({f"panel{i}": {"query": f'rate(x{{job="j{i}"}})'} for i in range(60)}, indent=1)
    container = {"env": {f"VAR_{i}": f"${{target}}-{i}" for i in range(40)}, "ports": [{"port": 80}]}
    yield "reclass-config", {"dialect": "kapitan", "nodes_uri": "targets", "allow_none_override": True}
    yield "classes/common", {"parameters": {"defaults": {"main": container, "sidecar": dict(container)}}}
    for i in range(80):
        yield f"classes/component/c{i}/base", {"parameters": {"components": {f"c{i}": "${defaults}"}}}
        parameters = {
            "main": {"image": f"c{i}:${{version}}", "env": {"NAME": f"c{i}"}},
            "dashboard": dashboard,
        }
        yield (
            f"classes/component/c{i}/init",
            {"classes": [f"component.c{i}.base"], "parameters": {"components": {f"c{i}": parameters}}},
        )
    for i in range(size):
        components = [f"component.c{(i * 7 + step) % 80}" for step in range(55)]
        yield (
            f"targets/t{i}",
            {
                "classes": ["common", *components],
                "parameters": {"target": "${_reclass_:name:full}", "version": i},
            },
        )


def write_inventory(directory: Path, shape: Callable[[int], Files], size: int) -> Path:
    root = directory / f"{shape.__name__.removeprefix('generate_')}-{size}"
    for name, content in shape(size):
        path = root / f"{name}.yml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(yaml.dump(content, Dumper=yaml.CSafeDumper, sort_keys=False))
    return root
