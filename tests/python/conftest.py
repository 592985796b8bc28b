import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import unmix

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(params=unmix.instruction_sets())
def isa(request):
    """Runs the test on every instruction set that this machine has."""
    usual = unmix.instruction_set()
    unmix.set_instruction_set(request.param)
    yield request.param
    unmix.set_instruction_set(usual)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs the command line in an empty folder, checks its exit code and returns its text."""
    from unmix.cli import main

    monkeypatch.chdir(tmp_path)

    def run(line, code=0):
        monkeypatch.setattr(sys, "argv", ["unmix", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = "".join(capsys.readouterr())
        assert stop.value.code == code, printed
        return printed

    return run


@pytest.fixture
def python():
    """Runs a program in a new interpreter and returns what it printed."""

    def run(program):
        done = subprocess.run(
            [sys.executable, "-c", program], capture_output=True, text=True, timeout=100
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run


@pytest.fixture(scope="session")
def real_data():
    """Other people's recordings, which live beside the checkout."""
    folder = Path(__file__).parents[3] / "shared/data"
    if not folder.is_dir():
        pytest.skip("the real data is not here")
    return folder
