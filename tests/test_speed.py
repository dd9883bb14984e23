"""Speed, guarded without a clock. Each budget is about a tenth above today's count."""

import re

import jax
import numpy as np
import pytest
from vehicles import rocket

import vmsim as vm
from vmsim.native import kernel
from vmsim.studies.backends import Backend

pytestmark = [pytest.mark.core, pytest.mark.optimized]

BURN = vm.reference_burn(sample=5)
DISPERSED = ("engine.thrust", "engine.isp", "hub.mass", "tank.mass", "slosh.length", "slosh.mass")


def test_the_burns_operations_stay_within_their_budget():
    inputs = {path: BURN.get(path) * np.array([0.99, 1.01]) for path in DISPERSED}
    over_samples, _ = Backend(BURN, inputs, 2, "native")._native.kernels
    _, step, stage = over_samples.counts()
    assert stage["add"] + stage["sub"] + stage["mul"] <= 1320
    assert stage["div"] + stage["sqrt"] <= 21
    assert step.total() + 4 * stage.total() <= 6310


def test_a_run_is_one_kernel_without_library_calls():
    program = jax.jit(vm.simulate).lower(BURN).compile().as_text()
    assert "custom-call" not in program
    if jax.default_backend() == "cpu":
        main = program[program.index("ENTRY") :]
        assert "xla_cpu_small_call" in main
        assert " while(" not in main
        assert len(re.findall(r" fusion\(", program)) <= 450


def test_other_numbers_compile_no_machine_code(monkeypatch):
    made = []
    monkeypatch.setattr(kernel, "Machine", lambda *a, new=kernel.Machine: made.append(a) or new(*a))
    counts = []
    for mass, thrusts in ((100, [90, 110]), (80, np.linspace(0, 200, 70))):
        scenario = rocket(**{"hub.mass": mass, "run.duration": 30})
        vm.sweep(scenario, {"engine.thrust": thrusts}, "hub.omega", backend="native")
        counts.append(len(made))
    assert counts == [2, 2]  # One for the steps, and one for the outputs.
