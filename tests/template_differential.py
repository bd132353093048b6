"""Renders many templates in two runs of the program, and compares the results with a reference's."""

import base64
import copy
import json
import warnings
from dataclasses import dataclass, field

import jinja2


@dataclass(frozen=True)
class Failure:
    """The result of a template that failed. Any two are equal, since the messages are not compared."""

    message: str = field(default="", compare=False)


def build_template(expression):
    """A template that prints the `repr` of `expression`, so that `1` and `'1'` differ."""
    return f"{{{{ [{expression}] }}}}"


def render_templates(inventory, templates, variables, is_strict=True):
    """Maps each template to its output or a `Failure`. Overwrites the nodes of `inventory`.

    Each template gets its own node: as a node file if `is_strict`, otherwise as a templated model.
    """
    templates_by_node = {f"n{index}": template for index, template in enumerate(dict.fromkeys(templates))}
    for path in (inventory.root / "nodes").iterdir():
        path.unlink()
    write_nodes = write_node_files if is_strict else write_templated_models
    flags = write_nodes(inventory, templates_by_node, variables)
    results = {}
    for diagnostic in json.loads(inventory.run_command("check", "-o", "json", *flags).stdout):
        if diagnostic["severity"] == "error":
            assert diagnostic["nodes"], diagnostic
            results |= dict.fromkeys(diagnostic["nodes"], Failure(json.dumps(diagnostic, ensure_ascii=False)))
    for node in results:
        (inventory.root / "nodes" / (f"{node}.yml" if is_strict else f"{node}.yml.j2")).unlink()
    remaining_nodes = [node for node in templates_by_node if node not in results]
    if remaining_nodes and is_strict:
        inventory.run_expecting_success("render")
        for node in remaining_nodes:
            results[node] = (inventory.root / "rendered/files" / node / "output").read_bytes().decode()
    elif remaining_nodes:
        for node, rendered in inventory.run_json("inventory", *flags)["nodes"].items():
            results[node] = base64.b64decode(rendered["parameters"]["output"]).decode()
    return {template: results[node] for node, template in templates_by_node.items()}


def write_node_files(inventory, templates_by_node, variables):
    """Returns the flags that the nodes need."""
    inventory.write_files({"classes/variables.yml": {"parameters": variables}})
    for node, template in templates_by_node.items():
        content = {
            "classes": ["variables"],
            "parameters": {"_files": {"/output": {"template": f"{node}.j2"}}},
        }
        inventory.write_files(
            {f"nodes/{node}.yml": json.dumps(content), f"templates/{node}.j2": template.encode()}
        )
    return []


def write_templated_models(inventory, templates_by_node, variables):
    """Returns the flags that the nodes need."""
    inventory.write_files({"variables.yml": variables})
    prefix = "".join(f"{{% set {name} = conf.{name} %}}" for name in variables) + "{% set output %}"
    suffix = "{% endset %}parameters: {output: '{{ output | b64encode }}'}"
    for node, template in templates_by_node.items():
        inventory.write_files({f"nodes/{node}.yml.j2": (prefix + template + suffix).encode()})
    return ["--vars", "variables.yml"]


def render_with_jinja(templates, variables, is_strict=True):
    """Maps each template to the output of the real Jinja2, or a `Failure`."""
    undefined = jinja2.StrictUndefined if is_strict else jinja2.Undefined
    environment = jinja2.Environment(
        extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"], undefined=undefined
    )
    results = {}
    for template in templates:
        try:
            with warnings.catch_warnings(action="ignore"):
                results[template] = environment.from_string(template).render(copy.deepcopy(variables))
        except Exception as error:
            results[template] = Failure(repr(error))
    return results


def format_differences(actual, expected, refused=()):
    """One line for each template whose `actual` result differs. Those in `refused` must fail instead."""
    return "\n".join(
        f"{template}: expected {expected[template]!r}, got {result!r}"
        for template, result in actual.items()
        if result != (Failure() if template in refused else expected[template])
    )
