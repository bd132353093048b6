"""Compares seeded random inventories with reclass and kapicorp-reclass."""

import pytest

from differential import compare_inventories, get_reference_python
from support import BINARY, skip_unless


@pytest.mark.parametrize("dialect", ["reclass", "kapitan"])
def test_random_inventories_match_real_reclass(dialect, tmp_path):
    skip_unless(get_reference_python(dialect).exists(), "tools/install/reclass")
    comparison = compare_inventories(BINARY, dialect, range(150), tmp_path)
    assert not comparison.differences
    assert comparison.whole_inventories_rendered > 75
