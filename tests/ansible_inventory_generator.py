"""Generates random Ansible inventories with group_vars and host_vars."""

import random

import yaml

GROUP_NAMES = ["web", "db", "k3s_cluster", "eu-west", "a.b", "a_b", "init", "net", "inline", "Z", "z", "x9"]
VARIABLE_NAMES = [f"variable_{index}" for index in range(10)]
DICT_KEYS = ["z", "a", "m", "~tilde", "=equals", "a:b", "on", "größe"]
STRINGS = [
    *["plain", "", "yes", "1.10", "0644", "22:22", "a: b # c", "line 1\nline 2\n", "größe 🙂", " padded "],
    *["${HOME}", "$[1+2]", "$<_x>", "\\${a}", "\\\\${a} ${b:-${c}}", "$", "${", "{{ inventory_hostname }}"],
]
SCALARS = [*STRINGS, None, True, False, 0, 1, -7, 2**70, 1.0, 0.1 + 0.2, 1e16, 1e-7, float("inf")]
INI_VALUES = ["1", "True", "yes", "text", "1.5", "'${HOME}'", "'{{ 1 + 1 }}'", "[1,2]"]


class TaggedScalar:
    def __init__(self, tag, text):
        self.tag = tag
        self.text = text


class Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data):
        return True


Dumper.add_representer(TaggedScalar, lambda dumper, scalar: dumper.represent_scalar(scalar.tag, scalar.text))
TAGGED_SCALARS = [
    TaggedScalar("!unsafe", "{{ $labels.instance }}"),
    TaggedScalar("!vault", "$ANSIBLE_VAULT;1.1;AES256\n3031\n3233\n"),
]


def generate_value(generator, depth=0):
    kind = generator.random() + 0.2 * depth
    if kind < 0.25:
        keys = generator.sample(DICT_KEYS, generator.randint(0, 3))
        return {key: generate_value(generator, depth + 1) for key in keys}
    if kind < 0.45:
        return [generate_value(generator, depth + 1) for _ in range(generator.randint(0, 3))]
    return generator.choice(TAGGED_SCALARS if generator.random() < 0.1 else SCALARS)


def generate_variables(generator, is_ini=False):
    names = generator.sample(VARIABLE_NAMES, generator.randint(0, 4))
    return {name: generator.choice(INI_VALUES) if is_ini else generate_value(generator) for name in names}


def generate_groups(generator, hosts, is_ini):
    """Returns the groups in the structure of a YAML inventory. A group's children come after it."""
    names = generator.sample(GROUP_NAMES, len(GROUP_NAMES))
    groups = {"all": {"hosts": {}, "children": {}, "vars": generate_variables(generator, is_ini)}}
    for index, name in enumerate(names):
        variables = generate_variables(generator, is_ini)
        if generator.random() < 0.3:
            variables["ansible_group_priority"] = generator.randint(0, 5)
        groups[name] = {
            "hosts": {host: {} for host in generator.sample(hosts[2:], generator.randint(0, 8))},
            "children": {child: {} for child in names[index + 1 :] if generator.random() < 0.15},
            "vars": variables,
        }
    groups["ungrouped"] = {"hosts": {}, "children": {}, "vars": {}}
    for index, host in enumerate(hosts):
        variables = generate_variables(generator, is_ini)
        if generator.random() < 0.7:
            variables["ansible_host"] = f"10.0.{index % 2}.{generator.randint(1, 60)}"
        groups["ungrouped"]["hosts"][host] = variables
    return groups


def format_ini(groups):
    lines = []
    for name, group in groups.items():
        lines.append(f"[{name}]")
        for host, variables in group["hosts"].items():
            lines.append(" ".join([host, *(f"{key}={value}" for key, value in variables.items())]))
        lines += [f"[{name}:children]", *group["children"], f"[{name}:vars]"]
        lines += [f"{key}={value}" for key, value in group["vars"].items()]
    return "\n".join(lines).encode()


def format_yaml(data):
    return yaml.dump(data, Dumper=Dumper, sort_keys=False).encode()


def generate_inventory(seed):
    """Returns the files of an inventory directory. An even `seed` gives INI, and an odd one YAML."""
    generator = random.Random(seed)
    is_ini = seed % 2 == 0
    hosts = [f"host{index}.example.org" for index in range(30)] + ["10.0.0.200", "localhost"]
    groups = generate_groups(generator, hosts, is_ini)
    files = {"hosts.ini": format_ini(groups)} if is_ini else {"hosts.yml": format_yaml(groups)}
    for directory, names in [("group_vars", groups), ("host_vars", hosts)]:
        for name in names:
            for suffix in generator.choice([[], [".yml"], [""], ["/1.yml", "/2.yaml"]]):
                files[f"{directory}/{name}{suffix}"] = format_yaml(generate_variables(generator))
    return files
