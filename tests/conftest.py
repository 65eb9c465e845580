import os
from dataclasses import dataclass

import pytest
import torch
from hypothesis import settings
from samples import labelled_folder, simulated

import scanseg
from scanseg.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
# Triton reads this when it is first imported, which torch's optimisers may do.
os.environ["TRITON_INTERPRET"] = str(int(not torch.cuda.is_available()))


@pytest.fixture(scope="session")
def model():
    return scanseg.load(device="cpu")


@pytest.fixture(scope="session")
def room():
    return simulated("living and dining room")


@pytest.fixture(scope="session")
def result(model, room):
    return model.segment(room)


@pytest.fixture(scope="session")
def labelled(tmp_path_factory):
    """A labelled folder of four small rooms. Tests must leave it as it is."""
    return labelled_folder(tmp_path_factory.mktemp("labelled"), 4)


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def errors(self):
        return [line for line in self.err.splitlines() if line.startswith("error: ")]


@pytest.fixture
def cli(capsys):
    """Run the command in this process, and check its exit code. An unexpected exception fails the test."""

    def run(*arguments, code=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        outcome = Outcome(stop.value.code, *capsys.readouterr())
        assert outcome.code == code, outcome.err
        return outcome

    return run
