"""Large vehicles, meshes and tables run as native code, singly and in a sweep."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import vmsim as vm

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def natively():
    with vm.use_backend("native"):
        yield


def assert_each_way(scenario, path, output, expected, rtol):
    """`expected` gives the last output from the parameter, so also its slope."""
    value = scenario.get(path)

    def last(value):
        return vm.simulate(scenario.set({path: value}))[output][-1]

    np.testing.assert_allclose(
        jax.value_and_grad(last)(value), jax.value_and_grad(expected)(value), rtol
    )
    runs = vm.sweep(scenario, {path: (values := value * np.array([1, 1.1]))}, output)
    np.testing.assert_allclose(runs[output][:, -1], expected(values), rtol)


def test_a_hundred_effectors():
    """Equal springs swing as one, against the hub's mass."""
    spring = vm.SpringMass(mass=1, stiffness=4, axis=[1, 0, 0], displacement=0.1)
    scenario = vm.Scenario(
        run=vm.Run(duration=2, sample=1, step=0.002),
        hub=vm.Hub(mass=50, inertia=[9, 9, 9]),
        effectors={f"spring_{i}": spring for i in range(100)},
    )

    def swing(mass):
        return 0.1 * jnp.cos(2 * jnp.sqrt(4 * (1 + 100 / mass)))

    assert_each_way(scenario, "hub.mass", "spring_99.displacement", swing, 1e-8)


def test_a_hull_of_thousands_of_faces():
    """Under water it rises with its buoyancy, less its weight."""
    hull = vm.Hull(shape="box", size=[1, 2, 1], resolution=8000, added_mass="none")
    scenario = vm.Scenario(
        run=vm.Run(duration=1, sample=1, step=0.1),
        gravity=vm.UniformGravity(acceleration=[0, 0, 10]),
        water=vm.Water(density=1000),
        hub=vm.Hub(mass=1500, inertia=[500, 500, 500]),
        initial=vm.Initial(position=[0, 0, 20]),
        effectors={"hull": hull},
    )
    assert_each_way(scenario, "hub.mass", "hub.velocity.z", lambda m: 10 - 20000 / m, 1e-9)


class Tabled(vm.AbstractEffector):
    times: jax.Array = vm.fields.number("s", shape=None)
    forces: jax.Array = vm.fields.number("N", shape=None)

    def wrench(self, now):
        return vm.Wrench(force=jnp.interp(now.time, self.times, self.forces) * jnp.eye(3)[0])


def test_a_table_of_a_hundred_thousand_rows():
    times = np.linspace(0, 1, 100_001)
    scenario = vm.Scenario(
        run=vm.Run(duration=1, sample=1, step=0.01),
        hub=vm.Hub(mass=2, inertia=[1, 1, 1]),
        effectors={"push": Tabled(times=times, forces=times**2)},
    )
    assert_each_way(scenario, "hub.mass", "hub.velocity.x", lambda m: 1 / (3 * m), 1e-9)


def test_a_law_that_solves_forty_equations():
    """Their matrix is gain I + 1 1', so each unknown is 1 / (gain + 40)."""

    def law(tick):
        unknowns = jnp.linalg.solve(tick.parameters * jnp.eye(40) + 1, jnp.ones(40))
        return {"push.force": unknowns[:3]}

    controller = vm.Controller(law=law, period=0.1, commands="push.force", parameters=2.0)
    scenario = vm.Scenario(
        run=vm.Run(duration=1, sample=1, step=0.1),
        hub=vm.Hub(mass=1, inertia=[1, 1, 1]),
        effectors={"push": vm.Force()},
        controllers={"c": controller},
    )
    assert_each_way(scenario, "c.parameters", "hub.velocity.x", lambda g: 1 / (g + 40), 1e-9)
