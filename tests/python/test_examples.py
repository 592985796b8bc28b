"""The programs in the docs and in examples/ run."""

import re
import runpy
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BLOCKS = {
    page.name: re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
}


@pytest.mark.parametrize("page", [name for name, blocks in BLOCKS.items() if blocks])
def test_the_python_in_a_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(BLOCKS[page]), names)
    assert "unmix" in names


@pytest.mark.parametrize("script", ["two_step_unfolding.py --quick", "separation.py"])
def test_a_script_draws_its_figure(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", script.split())
    runpy.run_path(ROOT / "examples" / sys.argv[0], run_name="__main__")
    assert list(tmp_path.glob("unmix-*.png"))
