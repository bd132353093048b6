"""Seeded random inventories: diamonds, overrides, constants, nested references and queries.

Keys follow one schema per inventory and refer only to keys of lower rank, so most inventories
render. A few percent of the choices break a rule on purpose.
"""

import random
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

SCALARS: list[Any] = [0, 1, -7, 443, 1.0, 2.5, 1e16, True, False, None, "", "ash", "elm", "it's", "é", "a:b"]
LITERALS = ["\\${kept}", "\\\\ ", "$5 {x} ]", "a\\b", " ", "\\$[kept]", "}", "\\\\}", "\n"]
CHOICES = ["left", "right"]
BOOLEAN_SETTINGS = [
    "allow_scalar_over_dict",
    "allow_scalar_over_list",
    "allow_list_over_scalar",
    "allow_dict_over_scalar",
    "allow_none_override",
    "strict_constant_parameters",
    "ignore_overwritten_missing_references",
    "ignore_class_notfound",
    "group_errors",
]


@dataclass
class Key:
    path: tuple[str, ...]
    kind: str
    rank: int = 0
    members: list["Key"] = field(default_factory=list)

    def to_reference(self) -> str:
        return "${" + ":".join(self.path) + "}"


class Generator:
    def __init__(self, seed: int, dialect: str) -> None:
        self.rng = random.Random(f"{dialect} {seed}")
        self.dialect = dialect
        self.keys: list[Key] = []
        self.error_probability = self.rng.choice([0, 0, 0.003, 0.02])
        self.has_queries = self.is_sampled(0.35)
        self.top_level_keys = [self.generate_key((f"k{i}",), 2) for i in range(self.rng.randint(4, 9))]
        # Exports use the lower half of the keys and queries appear in the upper half.
        self.first_query_rank = self.top_level_keys[len(self.top_level_keys) // 2].rank + 1

    def is_sampled(self, probability: float) -> bool:
        return self.rng.random() < probability

    def generate_key(self, path: tuple[str, ...], depth: int) -> Key:
        key = Key(path, self.rng.choice(["scalar", "scalar", "list"] + ["dict"] * depth))
        if key.kind == "dict":
            # A member's name gives its kind, so that any two dicts can be merged.
            for name in self.rng.sample(["s1", "s2", "7", "l1", "l2"] + ["d1", "d2"] * (depth - 1), 4):
                kind = {"l": "list", "d": "dict"}.get(name[0], "scalar")
                member = self.generate_key((*path, name), depth - 1 if kind == "dict" else 0)
                if member.kind == kind:
                    key.members.append(member)
                else:
                    self.keys = [
                        existing for existing in self.keys if existing.path[: len(path) + 1] != member.path
                    ]
        key.rank = 1 + max((existing.rank for existing in self.keys), default=0)
        self.keys.append(key)
        return key

    def select_target(self, rank_limit: int, kind: str | None) -> Key | None:
        if self.is_sampled(self.error_probability):
            return self.rng.choice([*self.keys, Key(("lost",), "scalar"), Key(("k0", "lost"), "scalar")])
        candidates = [key for key in self.keys if key.rank < rank_limit and kind in (None, key.kind)]
        return self.rng.choice(candidates) if candidates else None

    def generate_reference(self, rank_limit: int, kind: str | None) -> str | None:
        target = self.select_target(rank_limit, kind)
        if target and len(target.path) > 1 and self.is_sampled(0.2):
            return "${" + ":".join(target.path[:-1]) + ":${names:" + target.path[-1] + "}}"
        return target.to_reference() if target else None

    def generate_scalar(self, rank_limit: int) -> Any:
        sample = self.rng.random()
        if sample < 0.25:
            return self.generate_reference(rank_limit, "scalar")
        if sample < 0.45:
            parts = [
                self.generate_reference(rank_limit, "scalar" if self.is_sampled(0.9) else None) or "x"
                for _ in range(2)
            ]
            parts += self.rng.sample(LITERALS + ["-", "/", "x"], 2)
            return "".join(self.rng.sample(parts, self.rng.randint(2, 4)))
        if sample < 0.47 and (reference := self.generate_reference(rank_limit, "scalar")):
            return "\\" * self.rng.randint(1, 3) + reference
        if sample < 0.55:
            return self.rng.choice(["${_reclass_:name:short}", "${table:${choice}}", "${own}", "${rack}"])
        return self.rng.choice(SCALARS)

    def generate_query(self, kind: str) -> str:
        operands = ["self:rack", "1", "1.0", "true", "r1", "ash", "self:own"]
        tests = [
            f"exports:{self.rng.choice(['rack', 'e1', 'deep:e2'])} {self.rng.choice(['==', '!='])} {operand}"
            for operand in self.rng.sample(operands, self.rng.randint(1, 3))
        ]
        test = "if " + tests[0] + "".join(self.rng.choice([" and ", " or "]) + test for test in tests[1:])
        value = f"exports:{self.rng.choice(['rack', 'e1', 'deep', 'deep:e2', 'list'])}"
        options = self.rng.choice(["", "", "+AllEnvs ", "+IgnoreErrors "])
        return f"$[ {options}{test if kind == 'list' else self.rng.choice([value, f'{value} {test}'])} ]"

    def generate_value(self, key: Key, is_complete: bool) -> Any:
        kind = (
            self.rng.choice(["scalar", "list", "dict"])
            if self.is_sampled(self.error_probability)
            else key.kind
        )
        first_rank = min(
            existing.rank for existing in self.keys if existing.path[: len(key.path)] == key.path
        )
        if kind == "scalar":
            return self.generate_scalar(first_rank)
        if (
            not is_complete
            and self.is_sampled(0.2)
            and (reference := self.generate_reference(first_rank, kind))
        ):
            return reference
        may_query = self.has_queries and len(key.path) == 1 and first_rank >= self.first_query_rank
        if not is_complete and may_query and self.is_sampled(0.3):
            return self.generate_query(kind)
        if kind == "dict":
            return self.generate_dict(key.members, is_complete)
        items = [
            self.generate_scalar(first_rank),
            [self.generate_scalar(first_rank)],
            {"~raw": 1, 5: self.generate_scalar(first_rank)},
        ]
        return self.rng.sample(items + [self.generate_reference(first_rank, None)], self.rng.randint(0, 2))

    def generate_dict(self, keys: list[Key], is_complete: bool, is_last: bool = False) -> Any:
        result: dict[Any, Any] = {}
        for key in self.rng.sample(keys, len(keys)):
            if not is_complete and self.is_sampled(0.6):
                continue
            name: Any = key.path[-1]
            if not is_complete and self.is_sampled(0.15):
                result[f"~{name}"] = self.generate_value(key, is_complete=self.is_sampled(0.8))
            elif not is_complete and self.is_sampled(0.2 if is_last else self.error_probability):
                result[f"={name}"] = self.generate_value(key, is_complete)
            elif is_complete or key.kind != "scalar" or not self.is_sampled(self.error_probability * 5):
                result[int(name) if name.isdigit() and not is_complete else name] = self.generate_value(
                    key, is_complete
                )
            else:
                result[name] = "${forgiven_if_overridden}"
        return result

    def generate_exports(self) -> Any:
        rank_limit = self.first_query_rank
        exports = {
            "e1": self.generate_scalar(rank_limit),
            "deep": {
                "e2": self.generate_scalar(rank_limit),
                "e3": self.generate_reference(rank_limit, "scalar"),
            },
            self.rng.choice(["list", "~list"]): self.generate_reference(rank_limit, "list") or [1],
        }
        return {name: value for name, value in exports.items() if self.is_sampled(0.4)}

    def generate_entity(self, includes: list[str], is_node: bool) -> Any:
        names = ["ntp", "ssh", "web", "db"]
        # In reclass 1.7.0 a class cannot remove what a sibling added, which is a listed difference.
        removals = [f"~{name}" for name in names] if is_node or self.dialect == "kapitan" else []
        return {
            "classes": includes,
            "applications": self.rng.sample(names + removals, self.rng.randint(0, 3)),
            "parameters": self.generate_dict(self.top_level_keys, is_complete=False, is_last=is_node),
            "exports": self.generate_exports() if self.has_queries else {},
        }

    def select_includes(self, available: list[str], includer: str = "") -> list[str]:
        selected = self.rng.sample(available, min(len(available), self.rng.randint(0, 3)))
        package = includer.rpartition(".")[0]
        relative_flags = [
            bool(package) and name.startswith(f"{package}.") and self.is_sampled(0.5) for name in selected
        ]
        selected = [
            name.removeprefix(package) if is_relative else name
            for name, is_relative in zip(selected, relative_flags, strict=True)
        ]
        for name, probability in (("pick.${side}", 0.1), ("nowhere", self.error_probability), ("base", 0.2)):
            if self.is_sampled(probability):
                selected.insert(self.rng.randint(0, len(selected)), name)
        return selected

    def generate_files(self) -> Any:
        fixed = {
            "side": self.rng.choice(CHOICES),
            "choice": "left",
            "table": {"left": 1, "right": "${own}"},
            "names": {key.path[-1]: key.path[-1] for key in self.keys},
        }
        base = {
            "parameters": fixed | self.generate_dict(self.top_level_keys, is_complete=True),
            "exports": {"rack": "${rack}"},
        }
        files: dict[str, Any] = {"classes/base.yml": base}
        files |= {f"classes/pick/{choice}.yml": self.generate_entity([], is_node=False) for choice in CHOICES}
        classes: list[str] = []
        for index in range(self.rng.randint(2, 8)):
            name = self.rng.choice(["", "a.", "a.b."]) + f"c{index}"
            path = name.replace(".", "/") + self.rng.choice([".yml", ".yaml", "/init.yml"])
            files[f"classes/{path}"] = self.generate_entity(
                self.select_includes(classes, name), is_node=False
            )
            classes.append(name)
        # Several nodes have the same classes, so that they share work.
        roles = [["base", *self.select_includes(classes)] for _ in range(2)]
        for index in range(self.rng.randint(2, 6)):
            node = self.generate_entity(roles[self.is_sampled(0.2)], is_node=True)
            node["parameters"] |= {"own": index, "rack": f"r{index % 2}", "choice": self.rng.choice(CHOICES)}
            if self.dialect == "reclass" and self.is_sampled(0.2):
                node["environment"] = "qa"
            files[f"nodes/n{index}{self.rng.choice(['', '.lab.example'])}.yml"] = node
        settings: dict[str, Any] = {
            name: self.is_sampled(0.5) for name in BOOLEAN_SETTINGS if self.is_sampled(0.3)
        }
        if self.is_sampled(0.15):
            settings["class_mappings"] = [f"{self.rng.choice(['n*', 'n[12]*', '/lab/'])} base {classes[0]}"]
        return files | {"reclass-config.yml": settings | {"dialect": self.dialect}}


def write_inventory(root: Path, seed: int, dialect: str = "reclass") -> None:
    for name, content in Generator(seed, dialect).generate_files().items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(yaml.dump(content, Dumper=yaml.CSafeDumper, sort_keys=False))
