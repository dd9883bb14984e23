"""Compilation, and the process's settings."""

import os
import subprocess
import sys

import jax
import pytest
from vehicles import ROOT, oscillator

import vmsim as vm
from vmsim.runtime import with_one_kernel_loops

pytestmark = [pytest.mark.core, pytest.mark.optimized]

COUNT_CACHE_HITS = """
import vmsim as vm, jax, vehicles
events = []
jax.monitoring.register_event_listener(lambda name, **_: events.append(name))
vm.simulate(vehicles.rocket())
print(sum(name.endswith("/cache_hits") for name in events))
"""


def python(code, **settings):
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "tests"), **settings}
    done = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_changing_a_parameter_compiles_nothing(compilations):
    scenario = oscillator(duration=3)
    vm.simulate(scenario)
    first = len(compilations)
    for value in (3, 4.0, "5 kg", jax.device_put(6.0)):
        vm.simulate(scenario.set({"spring.mass": value, "spring.axis": [1, 2, 3]}))
    assert len(compilations) == first > 0


def test_a_second_process_reuses_the_compile_cache(tmp_path):
    settings = {"VMSIM_CACHE": str(tmp_path), "JAX_COMPILATION_CACHE_DIR": ""}
    first, second = (int(python(COUNT_CACHE_HITS, **settings)) for _ in range(2))
    assert first == 0 < second


def test_help_does_not_import_jax():
    code = "import sys; from vmsim.cli import main; main(['--help']); print('jax' in sys.modules)"
    assert python(code).endswith("False\n")


def test_the_twin_imports_silently():
    assert python("from vmsim import Twin") == ""


def test_the_users_xla_flags_stay():
    flags = with_one_kernel_loops("--xla_dump_to=x --xla_backend_extra_options=a=1")
    assert flags.startswith("--xla_dump_to=x --xla_backend_extra_options=xla_cpu_small")
    assert flags.endswith(",a=1")
    assert with_one_kernel_loops(flags) == flags
