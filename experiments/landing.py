"""The lander of examples/lander.py in vmsim and in MJX, at one step, alone and in a batch."""

import contextlib
import io
import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

from timing import interleaved

DURATION, RUNS, ROUNDS = 4.0, 32, 5


def numbers(values: Any) -> str:
    return " ".join(f"{float(value):.17g}" for value in values)


def mjcf(lander: Any) -> str:
    """MuJoCo has one friction, and soft constraints. The solver has few passes, as suits MJX."""
    get, step = lander.get, lander.run.step
    legs = "".join(
        f"""<body pos="{numbers(strut.position)}">
          <joint type="slide" axis="0 0 1" stiffness="{strut.stiffness}" damping="{strut.damping}"
            range="{strut.min_displacement} {strut.max_displacement}" solreflimit="{2 * step} 1"/>
          <inertial pos="0 0 0" mass="{strut.mass}" diaginertia="1e-4 1e-4 1e-4"/>
          <geom size="{get("foot_a.radius")}" contype="1" conaffinity="0"/>
        </body>"""
        for name, strut in lander.effectors.items()
        if name.startswith("strut")
    )
    return f"""<mujoco>
      <option timestep="{step}" gravity="{numbers(get("gravity.acceleration"))}"
        iterations="4" ls_iterations="6"><flag eulerdamp="disable"/></option>
      <default>
        <geom friction="{get("contact.pairs.feet.dynamic_friction")}" solref="{2 * step} 1"/>
      </default>
      <worldbody>
        <geom type="plane" size="0 0 1" contype="0" conaffinity="1"/>
        <body pos="{numbers(get("initial.position"))}">
          <freejoint/>
          <inertial pos="0 0 0" mass="{get("hub.mass")}"
            diaginertia="{numbers(get("hub.inertia").diagonal())}"/>
          <body pos="{numbers(get("tank.position"))}">
            <inertial pos="0 0 0" mass="{get("tank.mass")}" diaginertia="1e-4 1e-4 1e-4"/>
          </body>
          <body pos="{numbers(get("slosh.position"))}">
            <joint axis="1 0 0" damping="{get("slosh.damping") * get("slosh.length") ** 2}"/>
            <joint axis="0 1 0" damping="{get("slosh.damping") * get("slosh.length") ** 2}"/>
            <inertial pos="0 0 {-get("slosh.length")}" mass="{get("slosh.mass")}"
              diaginertia="1e-4 1e-4 1e-4"/>
          </body>
          {legs}
        </body>
      </worldbody>
    </mujoco>"""


def in_mjx(lander: Any) -> Callable[[Any], Any]:
    """From the sideways speed to the hub's position at each sample but the first."""
    import jax

    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        import mujoco
        from mujoco import mjx

    model = mjx.put_model(mujoco.MjModel.from_xml_string(mjcf(lander)))
    start, run = mjx.make_data(model), lander.run

    def sample(data: Any, _: None) -> tuple[Any, Any]:
        data = jax.lax.fori_loop(0, run.steps_per_sample(), lambda _, d: mjx.step(model, d), data)
        return data, data.qpos[:3]

    def positions(speed: Any) -> Any:
        velocity = start.qvel.at[0].set(speed).at[2].set(lander.get("initial.velocity.z"))
        return jax.lax.scan(sample, start.replace(qvel=velocity), length=len(run.times()) - 1)[1]

    return positions


def landing(models: tuple[str, ...] = ("rigid", "soft")) -> None:
    import jax
    import numpy as np

    import vmsim as vm

    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "lander.py"))
    lander = example["scenario"].set({"run.duration": DURATION})
    speed, speeds = lander.get("initial.velocity.x"), np.linspace(0, 1, RUNS)

    def sweep(case: Any) -> Any:
        return vm.sweep(case, {"initial.velocity.x": speeds}, "hub.position", workers=1)

    contests = {}
    for model in models:
        case, peer = lander.set({"contact.model": model}), in_mjx(lander)
        alone, batched = jax.jit(peer), jax.jit(jax.vmap(peer))  # Each contest compiles its own.
        single = lambda c=case: vm.simulate(c)["hub.position"], lambda f=alone: f(speed)
        many = lambda c=case: sweep(c)["hub.position"], lambda f=batched: f(speeds)
        contests[f"The {model} model, alone"] = (1, *single)
        contests[f"The {model} model, in a batch of {RUNS}"] = (RUNS, *many)
    for name, (runs, *sides) in contests.items():
        calls = {str(i): lambda s=side: lambda: np.asarray(s()) for i, side in enumerate(sides)}
        times = interleaved(calls, ROUNDS)
        (first, own, ours), (peers_first, other, theirs) = times.values()
        assert np.isfinite(ours).all(), "A landing failed in vmsim."
        assert np.isfinite(theirs).all(), "A landing failed in MJX."
        apart = np.linalg.norm(ours[..., 1:, :] - theirs, axis=-1).max()
        print(
            f"{name}: {own / runs * 1e3:.1f} ms a landing, and MJX {other / runs * 1e3:.1f} ms, so "
            f"{other / own:.1f} times as fast; compile {first - own:.0f} s, and MJX "
            f"{peers_first - other:.0f} s. The hubs stay within {apart * 1e3:.0f} mm.",
            flush=True,
        )
