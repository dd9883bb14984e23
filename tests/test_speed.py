"""Speed, guarded without a clock. Each budget is about a tenth above today's count."""

import collections
import re
import runpy

import jax
import numpy as np
import pytest
from vehicles import CASES, ROOT

import vmsim as vm
from vmsim.compiler import kernels
from vmsim.multibody import motion, snapshot

pytestmark = [pytest.mark.core, pytest.mark.optimized]

BURN = vm.reference_burn(sample=5)
COMSAT = runpy.run_path(str(ROOT / "experiments" / "comsat.py"))["comsat"]()
CABLE = vm.load(CASES / "cable_release.toml")
DISPERSED = ("engine.thrust", "engine.isp", "hub.mass", "tank.mass", "slosh.length", "slosh.mass")


class Flattened(Exception):
    """It ends the work before LLVM's share of it."""


@pytest.fixture
def count(monkeypatch):
    """Gives the operations in the program that some work would compile, and what it traced."""
    traced = collections.Counter()

    def watch(module, name):
        function = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a: traced.update([name]) or function(*a))

    def flatten(function, mapped):
        raise Flattened(kernels.flat_of(function, mapped).counts())

    def counted(work, scenario):
        class Idle(vm.AbstractEffector):
            """With it the structure is one that nothing has traced."""

        traced.clear()
        with pytest.raises(Flattened) as caught:
            work(scenario.replace(effectors={**scenario.effectors, "idle": Idle()}))
        return caught.value.args[0], dict(traced)

    watch(motion, "back_substitute"), watch(snapshot, "rotation_matrix")
    monkeypatch.setattr(kernels, "_build", flatten)
    return counted


def gradient(scenario):
    def final(values):
        return vm.simulate(scenario.set(values))["hub.position"][-1].sum()

    # The run itself is left out of a program that does not need its result.
    jax.jit(jax.grad(final))(scenario.parameters())


def sweep(scenario):
    vm.sweep(scenario, {path: scenario.get(path) * np.array([0.99, 1.01]) for path in DISPERSED})


ONCE = {"back_substitute": 1, "rotation_matrix": 1}
BUDGETS = {
    "burn": (vm.simulate, BURN, 7_100),
    "burn's sweep": (sweep, BURN, 5_600),
    "burn's gradient": (gradient, BURN, 17_800),
    "comsat": (vm.simulate, COMSAT, 45_000),
    "comsat's gradient": (gradient, COMSAT, 118_000),
}


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * ("'s gradient" in n)) for n in BUDGETS]
)
def test_the_dynamics_are_traced_once_and_the_operations_stay_within_their_budget(name, count):
    work, scenario, budget = BUDGETS[name]
    operations, traced = count(work, scenario)
    assert traced == ONCE
    assert operations.total() <= budget


@pytest.mark.slow
def test_a_cables_code_does_not_grow_with_its_elements(count):
    few, *more = (count(vm.simulate, CABLE.set({"cable.elements": n}))[0] for n in (8, 50, 200))
    assert max(many.total() for many in more) <= few.total() <= 123_000


def test_a_run_and_its_gradient_are_one_compilation_each(compilations):
    scenario = BURN.set({"run.duration": 10})
    scenario = scenario.replace(effectors={**scenario.effectors, "only here": vm.Force()})
    vm.simulate(scenario)
    assert compilations == ["native"]
    gradient(scenario)
    assert compilations.count("native") == 2


@pytest.mark.slow
def test_under_xla_a_run_is_one_kernel_without_library_calls():
    with vm.use_backend("xla"):
        program = jax.jit(vm.simulate).lower(BURN).compile().as_text()
    assert "custom-call" not in program
    if jax.default_backend() == "cpu":
        main = program[program.index("ENTRY") :]
        assert "xla_cpu_small_call" in main
        assert " while(" not in main
        assert len(re.findall(r" fusion\(", program)) <= 450
