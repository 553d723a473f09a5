"""The examples in the manual run."""

import re
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path.read_text() for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}


def python_blocks(text):
    blocks = re.findall(r"^ *```py\w*\n(.*?)^ *```", text, re.DOTALL | re.MULTILINE)
    return [textwrap.dedent(block) for block in blocks]


@pytest.mark.parametrize("page", sorted(name for name in PAGES if python_blocks(PAGES[name])))
def test_code_blocks(page, tmp_path, run_python):
    """A page is one program, in a process of its own with TensorFlow's default settings."""
    program = tmp_path / "page.py"  # AutoGraph needs the source in a file.
    program.write_text("\n".join([*python_blocks(PAGES[page]), "print('The end.')"]))
    script = """
        import os, runpy
        sys.path[:] = map(os.path.abspath, sys.path)
        os.chdir(sys.argv[1])
        runpy.run_path("page.py", run_name="__main__")
    """
    assert run_python(script, str(tmp_path)).stdout.endswith("The end.\n")
