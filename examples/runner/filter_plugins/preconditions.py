"""Ansible filters that compare the `preconditions` of an `install` step with a node's recorded state."""

import hashlib
import re
from collections.abc import Callable, Mapping
from typing import Any

Document = Mapping[str, Any]
Values = dict[str, str]


def compute_digest(text: str) -> str:
    """Returns the same digest as the `checksum` of Ansible's `copy`, which older state files contain."""
    return hashlib.sha1(text.encode()).hexdigest()


def compute_token_digest(token: object) -> str:
    """Hashes the password of `token`, whose long form is `K10<CA hash>::<user>:<password>`."""
    return compute_digest(re.sub(r"^K10.*?::.*?:", "", str(token).strip()))


def compute_endpoint_digest(endpoint: str) -> str:
    """Hashes `endpoint` without its credentials and query, which may change for the same database."""
    return compute_digest(re.sub(r"(?<=://).*@", "", endpoint).partition("?")[0])


def compute_planned_values(step: Document, config: Document, token: object) -> Values:
    """Returns the value of each precondition. `config` is the planned config.yaml.

    `token` is None if the runner has no token, as with `--tags files`.
    """
    values = {precondition["name"]: precondition["value"] for precondition in step.get("preconditions", [])}
    token = config.get("token") or token
    if "token" in values and token is not None:
        values["token"] = compute_token_digest(token)
    if "datastore_endpoint" in values:
        values["datastore_endpoint"] = compute_endpoint_digest(config["datastore-endpoint"])
    return {name: value for name, value in values.items() if value is not None}


def derive_recorded_values(state: Document, config: Document) -> Values:
    """Derives the values of a `state` without `preconditions` from the node's current `config`."""
    values = {name: state[name] for name in ("unit", "version") if name in state}
    if not config:
        return values
    values["data_directory"] = config.get("data-dir", "/var/lib/rancher/k3s").rstrip("/")
    if state["unit"] != "k3s":
        return values

    node_ip = config["node-ip"].split(",")[0]
    is_ipv6 = ":" in node_ip
    values["pod_ranges"] = config.get("cluster-cidr", "fd00:42::/56" if is_ipv6 else "10.42.0.0/16")
    values["service_ranges"] = config.get("service-cidr", "fd00:43::/112" if is_ipv6 else "10.43.0.0/16")
    # The first checksum of `others` is that of the server token file.
    values["token"] = compute_token_digest(config["token"]) if config.get("token") else state["others"][0]
    if config.get("datastore-endpoint"):
        values["datastore"] = "external"
        values["datastore_endpoint"] = compute_endpoint_digest(config["datastore-endpoint"])
    elif "cluster-init" in config or "server" in config:
        values["datastore"] = "etcd"
        if not config.get("disable-etcd"):
            values["etcd_address"] = node_ip
    else:
        values["datastore"] = "sqlite"
    return values


def is_change_safe(precondition: Document, recorded_value: str, planned_value: str) -> bool:
    if "version_range" in precondition:
        lowest, highest = map(list, precondition["version_range"])
        return lowest <= [int(number) for number in re.findall(r"\d+", recorded_value)[:3]] <= highest
    return recorded_value == planned_value or recorded_value in precondition.get("migrates_from", [])


def list_violations(
    step: Document, recorded_values: Values, planned_values: Values, procedures: Document, allowed_names: str
) -> list[str]:
    """Returns a message for each violated precondition that is not in the comma-separated `allowed_names`."""
    messages = []
    for precondition in step.get("preconditions", []):
        name = precondition["name"]
        if name in allowed_names.split(",") or name not in recorded_values or name not in planned_values:
            continue
        if is_change_safe(precondition, recorded_values[name], planned_values[name]):
            continue
        is_secret = precondition["value"] is None
        change = "changes" if is_secret else f"changes from {recorded_values[name]} to {planned_values[name]}"
        messages.append(
            f"Unsafe change on {step['host']}: {name} {change}. {procedures[name]} "
            f"If the node is already prepared for this change, add `-e allow_unsafe={name}`."
        )
    return messages


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        functions: list[Callable[..., object]] = [
            compute_planned_values,
            derive_recorded_values,
            list_violations,
        ]
        return {function.__name__: function for function in functions}
