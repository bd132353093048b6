"""Renders each node of the given inventories with the reclass installed for this interpreter.

Prints a pickle of {inventory: {node: (outcome, detail, bug_name)}}. The outcome is `rendered`,
`refused` or `crashed`. `bug_name` names a bug from docs/differences.md that the node triggered.
The instrumentation that detects these bugs does not change reclass's results.
"""

import contextlib
import importlib
import io
import os
import pickle
import re
import signal
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

INTERNAL_OBJECT = re.compile(r"Value\(|ValueList object")
# A node takes milliseconds, unless reclass loops forever.
NODE_TIMEOUT_CPU_SECONDS = 10

ORIGINAL_WALK = os.walk
detected_bugs: list[str] = []


def is_unresolved(value: Any) -> bool:
    return type(value).__name__ in ("Value", "ValueList")


def find_unresolved_values(value: Any) -> list[Any]:
    if isinstance(value, dict | list):
        members = value.values() if isinstance(value, dict) else value
        return [unresolved for member in members for unresolved in find_unresolved_values(member)]
    return [value] if is_unresolved(value) else []


def get_caller_locals(name: str) -> Any:
    """Returns the local variables of the nearest caller called `name`, or None."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return next((frame.f_locals for frame in frames if frame.f_code.co_name == name), None)


def has_merged_unresolved_layers(_result: Any, _parameters: Any, *layers: Any) -> bool:
    render_locals = get_caller_locals("render")
    stacks = [x for x in layers if is_unresolved(x) and (hasattr(x, "_values") or x.overwrite or x.constant)]
    return bool(render_locals and stacks) and any(
        x is y for x in find_unresolved_values(render_locals["context"]) for y in stacks
    )


def instrument_method(method: str, bug_name: str, is_triggered: Callable[..., Any]) -> None:
    """Records `bug_name` whenever `is_triggered(result, *arguments)` is true for a call of `method`."""
    module, owner_name, name = method.rsplit(".", 2)
    owner = getattr(importlib.import_module(f"reclass.{module}"), owner_name)
    original = getattr(owner, name)

    def call_and_check(*arguments: Any) -> Any:
        result = original(*arguments)
        if is_triggered(result, *arguments):
            detected_bugs.append(bug_name)
        return result

    setattr(owner, name, call_and_check)


def install_bug_detectors() -> None:
    premature_use_bug = "a value is used before it is resolved"
    instrument_method(
        "values.refitem.RefItem._resolve",
        premature_use_bug,
        lambda result, *_: (
            is_unresolved(result)
            and not get_caller_locals("_recurse_entity")
            and not get_caller_locals("assembleRefs")
        ),
    )
    instrument_method(
        "values.compitem.CompItem.render",
        premature_use_bug,
        lambda result, *_: INTERNAL_OBJECT.search(str(result)),
    )
    instrument_method(
        "datatypes.parameters.Parameters._update_value",
        "layers travel with a referenced dict",
        has_merged_unresolved_layers,
    )
    instrument_method(
        "values.invitem.InvItem.render",
        "an export is resolved with the asking node's parameters",
        lambda result, *_: find_unresolved_values(result),
    )
    instrument_method(
        "errors.ResolveErrorList.add",
        "a missing reference behind an export becomes null",
        lambda *_: get_caller_locals("_get_inventory"),
    )


def walk_in_name_order(top: str, **_: Any) -> Any:
    """reclass takes the file system's order, which would decide the order of query results."""
    for directory, subdirectories, files in ORIGINAL_WALK(top):
        subdirectories.sort()
        yield directory, subdirectories, sorted(files)


def raise_timeout(*_: Any) -> None:
    raise TimeoutError


def render_node(root: Path, node: str) -> tuple[str, Any]:
    reclass, core, errors, settings = (
        importlib.import_module(f"reclass{module}") for module in ("", ".core", ".errors", ".settings")
    )
    options = yaml.safe_load((root / "reclass-config.yml").read_text())
    detected_bugs.clear()
    signal.setitimer(signal.ITIMER_VIRTUAL, NODE_TIMEOUT_CPU_SECONDS)
    try:
        # A new storage for each node, since reclass's class cache carries values between nodes.
        storage = reclass.get_storage("yaml_fs", str(root / "nodes"), str(root / "classes"), False)
        with contextlib.redirect_stderr(io.StringIO()):
            result = core.Core(storage, options.get("class_mappings"), settings.Settings(options)).nodeinfo(
                node
            )
    except errors.ReclassException as error:
        return "refused", type(error).__name__
    except Exception as error:
        detected_bugs.append(f"it crashes with {type(error).__name__}")
        return "crashed", repr(error)
    del result["__reclass__"]
    return "rendered", to_plain_data(result)


def to_plain_data(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: to_plain_data(item) for key, item in value.items()}
    if isinstance(value, list):
        return [to_plain_data(item) for item in value]
    return "<unresolved>" if is_unresolved(value) else value


if __name__ == "__main__":
    install_bug_detectors()
    signal.signal(signal.SIGVTALRM, raise_timeout)
    os.walk = walk_in_name_order  # type: ignore[assignment]
    results = {
        root: {
            path.stem: (*render_node(Path(root), path.stem), min(detected_bugs, default=None))
            for path in sorted(Path(root, "nodes").iterdir())
        }
        for root in sys.argv[1:]
    }
    sys.stdout.buffer.write(pickle.dumps(results))
