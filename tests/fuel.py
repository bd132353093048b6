"""The OPNFV Fuel model in ../shared: command-line flags, and reference expansion with Jinja2."""

import functools
import ipaddress

import jinja2

from support import SHARED, get_shared_path, load_yaml

LABS = sorted(f"{pdf.parent.name}-{pdf.stem}" for pdf in SHARED.glob("corpus/fuel/labs/*/[pv]*.yaml")) or [
    "absent"
]
SCENARIOS = sorted(path.name.split(".")[0] for path in SHARED.glob("corpus/fuel/scenarios/*-*")) or ["absent"]


def get_fuel_path(path=""):
    return get_shared_path(f"corpus/fuel/{path}")


def get_pdf_path(lab):
    return get_fuel_path("labs/{}/{}.yaml".format(*lab.partition("-")[::2]))


def list_vars_files(variables, scenario):
    return [
        variables,
        *get_fuel_path("scenarios").glob(f"{scenario}.yaml*"),
        get_fuel_path("scenarios/defaults.yaml.j2"),
    ]


def build_model_flags(lab, variables, scenario):
    files = [word for path in list_vars_files(variables, scenario) for word in ("--vars", path)]
    return ["--pdf", get_pdf_path(lab), *files, "--template-path", get_fuel_path("templates")]


def count_range_addresses(cidr, first, last):
    hosts = list(ipaddress.IPv4Network(cidr).hosts())
    return hosts.index(ipaddress.IPv4Address(last)) - hosts.index(ipaddress.IPv4Address(first)) + 1


def format_size_in_bytes(size):
    size = size.removesuffix("B")
    return f"{float(size[:-1]) * 1000 ** (2 + 'MGT'.index(size[-1])):.2f}"


@functools.cache
def create_jinja_environment():
    loader = jinja2.FileSystemLoader([get_fuel_path("templates"), get_fuel_path()])
    jinja = jinja2.Environment(loader=loader, extensions=["jinja2.ext.do"])
    jinja.filters |= {
        "ipnet_hostaddr": lambda cidr, index: ipaddress.IPv4Network(cidr)[index],
        "ipnet_hostmin": lambda cidr: ipaddress.IPv4Network(cidr)[1],
        "ipnet_hostmax": lambda cidr: ipaddress.IPv4Network(cidr)[-2],
        "ipnet_netmask": lambda cidr: ipaddress.IPv4Network(cidr).netmask,
        "ipnet_range_size": count_range_addresses,
        "storage_size_num": format_size_in_bytes,
        "dpkg_arch": {"x86_64": "amd64", "aarch64": "arm64"}.__getitem__,
    }
    return jinja


def expand_with_jinja2(path, conf):
    return create_jinja_environment().get_template(str(path.relative_to(get_fuel_path()))).render(conf=conf)


def build_conf(lab, variables, scenario):
    pdf = get_pdf_path(lab)
    conf = load_yaml(pdf.read_text()) | {
        "idf": load_yaml(pdf.with_name(f"idf-{pdf.name}").read_text())["idf"]
    }
    for path in list_vars_files(variables, scenario):
        conf |= load_yaml(expand_with_jinja2(path, conf) if path.suffix == ".j2" else path.read_text())
    return conf
