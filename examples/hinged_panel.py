"""A new effector: a solar panel on a sprung hinge. Run it with `python hinged_panel.py`."""

import jax
import jax.numpy as jnp

import vmsim as vm


class Panel(vm.AbstractEffector):
    mass: float = vm.fields.number("kg", above=0)
    length: float = vm.fields.number("m", above=0)
    stiffness: float = vm.fields.number("N m/rad", at_least=0)
    damping: float = vm.fields.number("N m s/rad", default=0.0, at_least=0)
    hinge: jax.Array = vm.fields.vector("m")

    def initial_state(self) -> vm.State:
        return vm.State(q=0.0, u=0.0)

    def bodies(self, now: vm.Now) -> vm.Body:
        turn = vm.rotation_about([0, 1, 0], now.q[0])
        inertia = self.mass * self.length**2 / 12 * jnp.diag(jnp.array([0, 1, 1]))
        return vm.Body(self.mass, self.hinge + turn[:, 0] * self.length / 2, turn, inertia)

    def potential(self, now: vm.Now) -> jax.Array:
        return self.stiffness * now.q[0] ** 2 / 2

    def forces(self, now: vm.Now) -> jax.Array:
        return -self.damping * now.u

    def outputs(self, now: vm.Now) -> dict[str, vm.Output]:
        return {"angle": vm.Output(now.q[0], "rad")}


if __name__ == "__main__":
    burn = vm.reference_burn(duration=60)
    panel = Panel(mass="20 kg", length=3, stiffness=400, damping=30, hinge=[1, 0, 0])
    scenario = burn.replace(effectors={**burn.effectors, "panel": panel})

    def droop(stiffness: float) -> jax.Array:
        return vm.simulate(scenario.set({"panel.stiffness": stiffness}))["panel.angle"][-1]

    print("Droop in rad:", jax.vmap(droop)(jnp.array([200.0, 400.0, 800.0])))
    print("Its slope by the stiffness:", jax.jacfwd(droop)(400.0))
    print(vm.audit(scenario))
