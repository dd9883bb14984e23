"""A batch of burns in vmsim and in MJX, on a GPU if JAX finds one."""

import contextlib
import io
import time
from typing import Any

from sweep_speed import swept
from timing import Prepare, interleaved


def in_mjx(scenario: Any, runs: int) -> Prepare:
    """The twin's bodies in MJX's own RK4. They only coast, which is to MJX's advantage."""
    import jax
    import numpy as np

    import vmsim as vm

    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        import mujoco
        from mujoco import mjx

    host = mujoco.MjModel.from_xml_string(vm.Twin(scenario).mjcf)
    host.opt.timestep, host.opt.integrator = scenario.run.step, mujoco.mjtIntegrator.mjINT_RK4
    model, steps = mjx.put_model(host), round(scenario.run.duration / scenario.run.step)
    start = mjx.make_data(model).replace(qpos=jax.numpy.asarray(host.key_qpos[0]))

    def final_speeds(speeds: Any) -> Any:
        first = start.replace(qvel=speeds)
        return jax.lax.fori_loop(0, steps, lambda _, data: mjx.step(model, data), first).qvel

    speeds = host.key_qvel[0] * np.random.default_rng(0).normal(1, 0.01, (runs, 1))
    batched = jax.jit(jax.vmap(final_speeds))
    return lambda: lambda: np.asarray(batched(speeds))


def on_device() -> None:
    import jax
    import numpy as np

    import vmsim as vm

    device, burn = jax.devices()[0], vm.reference_burn(duration=90, sample=5)
    for runs in (32,) if device.platform == "cpu" else (1024, 8192):
        sides = {"": swept(burn, runs, workers=1), "MJX": in_mjx(burn, runs)}
        times = interleaved(sides, 3, time.perf_counter)
        (first, own, ours), (peers_first, peer, theirs) = times.values()
        assert not ours["status"].any(), "A run failed in vmsim."
        assert np.isfinite(theirs).all(), "A run failed in MJX."
        print(
            f"{runs:,} burns of 90 s on {device.device_kind}: {own / runs * 1e3:.3g} ms each "
            f"({ours.attrs['backend']}), {peer / own:.1f} times as fast as MJX; compile "
            f"{first - own:.0f} s, and MJX {peers_first - peer:.0f} s."
        )
