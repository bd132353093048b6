"""Reads the cases in conformance/, whose format its README describes."""

import base64
import datetime
import json
from pathlib import Path

import pytest

DECODERS = {
    "$date": datetime.date.fromisoformat,
    "$datetime": datetime.datetime.fromisoformat,
    "$binary": base64.b64decode,
    "$set": set,
    "$float": float,
    "$int": int,
    "$map": dict,
}


def decode_tagged_value(data):
    if len(data) == 1 and (tag := next(iter(data))) in DECODERS:
        return DECODERS[tag](data[tag])
    return data


def iter_cases_with(field):
    for path in sorted((Path(__file__).parent / "conformance").glob("*.json")):
        area = json.loads(path.read_text(), object_hook=decode_tagged_value)
        for case in area["cases"]:
            if field in case:
                yield pytest.param(case | {"area": area["area"]}, id=case["name"])


def write_case(inventory, case):
    inventory.write_files({name: text.encode() for name, text in case["files"].items()})


def to_comparable(value, keep_order=True):
    """Converts `value` to a form in which 1, 1.0 and True differ, and NaN equals itself."""
    if isinstance(value, dict):
        entries = [(repr(key), to_comparable(item, keep_order)) for key, item in value.items()]
        return {"entries": entries if keep_order else sorted(entries)}
    if isinstance(value, list | tuple):
        return [to_comparable(item, keep_order) for item in value]
    return repr(sorted(value, key=repr) if isinstance(value, set) else value)
