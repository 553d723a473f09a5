"""The manual's examples run."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("page", ["docs/products.md", "docs/keras.md"])
def test_code_blocks(page, tmp_path, monkeypatch, soft_placement):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    script = tmp_path / "page.py"  # AutoGraph needs the source in a file.
    script.write_text("\n".join(blocks))
    monkeypatch.chdir(tmp_path)
    assert "csr" in runpy.run_path(str(script))
