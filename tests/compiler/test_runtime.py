"""The process's settings."""

import pytest
from processes import python

from vmsim.compiler.runtime import with_one_kernel_loops

pytestmark = pytest.mark.core

COUNT_CACHE_HITS = """
import vmsim as vm, jax, vehicles
events = []
jax.monitoring.register_event_listener(lambda name, **_: events.append(name))
vm.simulate(vehicles.rocket())
print(sum(name.endswith("/cache_hits") for name in events))
"""


@pytest.mark.slow
def test_a_second_process_reuses_xlas_programs(tmp_path):
    place = {"VMSIM_CACHE": str(tmp_path), "JAX_COMPILATION_CACHE_DIR": ""}
    first, second = (int(python(COUNT_CACHE_HITS, VMSIM_BACKEND="xla", **place)) for _ in range(2))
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
