"""The line that says what a long wait is for."""

import io
import re
import sys
import threading
import time

import pytest
from vehicles import oscillator

import vmsim as vm
from vmsim.cli.console import Phase
from vmsim.compiler import kernels, waiting
from vmsim.studies.progress import progress_bar


class Screen(io.StringIO):
    is_terminal = False

    def __init__(self):
        super().__init__()
        self.changed = threading.Condition()

    def isatty(self):
        return self.is_terminal

    def write(self, text):
        with self.changed:
            self.changed.notify_all()
            return super().write(text)

    def wait_for(self, text):
        with self.changed:
            assert self.changed.wait_for(lambda: text in self.getvalue(), 60)


def screen_in(place, monkeypatch, patience=0):
    monkeypatch.setattr(sys, "stderr", screen := Screen())
    monkeypatch.setattr(waiting, "PATIENCE", patience)
    monkeypatch.setattr(waiting, "_TICK", 0.01)
    monkeypatch.setattr(waiting, "_line", waiting._Line())
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    screen.is_terminal = place == "terminal"
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", sys)
    return screen


def compile_something(name):
    scenario = oscillator()
    vm.simulate(scenario.replace(effectors={name: scenario.effectors["spring"]}))


@pytest.mark.parametrize("place", ["terminal", "notebook"])
def test_a_long_wait_is_named_and_its_line_is_then_cleared(place, monkeypatch):
    screen, build = screen_in(place, monkeypatch), kernels._build
    monkeypatch.setattr(kernels, "_build", lambda *a: screen.wait_for("Compiling") or build(*a))
    compile_something(place)
    assert re.search(r"\rvmsim: Compiling, \d+ s", screen.getvalue())
    assert re.search(r"\r +\r$", screen.getvalue())
    assert "\n" not in screen.getvalue()


@pytest.mark.parametrize(("place", "patience"), [("log", 0), ("terminal", 3600)])
def test_a_log_or_a_short_wait_gets_nothing(place, patience, monkeypatch):
    screen = screen_in(place, monkeypatch, patience)
    with waiting.waiting("Compiling"):
        time.sleep(0.1)
    assert screen.getvalue() == ""


def test_a_spinner_or_a_bar_says_it_in_place_of_the_line(monkeypatch):
    screen = screen_in("terminal", monkeypatch)
    with progress_bar(None, total=3) as _:
        time.sleep(0.1)
        with waiting.waiting("Tracing the model"):
            screen.wait_for("Tracing the model:   0%")
            assert str(Phase("Reading").__rich__().text).startswith("Tracing the model")
    assert "vmsim:" not in screen.getvalue()
