"""A template cannot end the Python process that asks for a pillar, on a thread with a small stack too."""

import subprocess
import sys

import pytest

from support import assert_contains, build_environment
from test_node_files import write_node_template
from test_template_errors import CRASHES
from wheel_build import install_wheel

PROGRAM = """
import threading
import reclassify

def print_error():
    try:
        reclassify.Inventory(".").pillar("a")
    except reclassify.InventoryError as error:
        print(error)

threading.stack_size(1 << 20)
threading.Thread(target=print_error).start()
"""


@pytest.mark.parametrize("kind", CRASHES)
def test_pathological_template_raises_a_python_exception(inventory, kind):
    template, reason = CRASHES[kind]
    write_node_template(inventory, template)
    output = subprocess.check_output(
        [sys.executable, "-c", PROGRAM],
        cwd=inventory.root,
        env=build_environment(PYTHONPATH=str(install_wheel())),
        text=True,
    )
    assert_contains(output, reason)
