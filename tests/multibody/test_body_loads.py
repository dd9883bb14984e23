"""Loads per unit mass on rigid bodies, and hubs that are points or are confined."""

import jax.numpy as jnp
import numpy as np
import pytest

import vmsim as vm

RUN = vm.Run(duration=1.0, sample=0.25, step=0.01)
DOWN = vm.UniformGravity(acceleration=[0, 0, -9.81])


def pulsing(time):
    return jnp.array([0.0, 0.0, jnp.cos(3 * time)])


def test_a_load_reaches_the_chosen_bodies_alone_and_in_the_chosen_axes():
    """On the ground: a slide on a turning table, and two more slides of one stack."""
    slide = vm.SlidingBody(mass=2, axis=[0, 0, 1])
    table = vm.HingedBody(inertia=[1, 1, 1], axis=[1, 0, 0], angle=0.6, acceleration=0.0)
    effectors = {
        "a": slide,
        "b": slide,
        "table": table,
        "c": vm.SlidingBody(mass=2, axis=[0, 0, 1], parent="table"),
        "timed": vm.LoadPerMass(function=pulsing, on=["a", "hub", "ground"]),
        "turned": vm.LoadPerMass(acceleration=[0, 0, 4], on="c", axes="body"),
        "fixed": vm.LoadPerMass(acceleration=[0, 2, 0]),
        "feeling": vm.Accelerometer(parent="c"),
    }
    scenario = vm.Scenario(run=RUN, hub=vm.Hub(mass=5, fixed=True), effectors=effectors)
    run = vm.simulate(scenario)
    np.testing.assert_allclose(run["a.displacement"], (1 - np.cos(3 * run.time)) / 9, atol=1e-9)
    assert not np.any(run["b.displacement"]) and not np.any(run["hub.position"])
    assert run["c.displacement"][-1] == pytest.approx((4 - 2 * np.sin(0.6)) / 2, abs=1e-12)
    # It is among all bodies, and so does not feel that load. The other it does feel.
    np.testing.assert_allclose(
        run["feeling.acceleration"][-1], [0, -2 * np.cos(0.6), 4], atol=1e-12
    )

    assert vm.mass_jacobian(scenario, "ground") == {}
    blocks = vm.mass_jacobian(scenario.set({"c.displacement": 0.5}), "c")
    assert list(blocks) == ["table.u", "c.u"]
    np.testing.assert_allclose(blocks["c.u"][:, 0], 2 * np.array([0, -np.sin(0.6), np.cos(0.6)]))
    np.testing.assert_allclose(blocks["table.u"][:, 0], [0, -np.cos(0.6), -np.sin(0.6)])


def test_a_point_mass_falls_and_does_not_turn():
    effectors = {
        "more": vm.PointMass(mass=1, position=[1, 0, 0]),
        "load": vm.LoadPerMass(acceleration=[0, 0, -9.81]),
        "push": vm.Force(force=[0, 8, 0], position=[2, 0, 0]),
    }
    run = vm.simulate(vm.Scenario(run=RUN, hub=vm.Hub(mass=3, point=True), effectors=effectors))
    np.testing.assert_allclose(run["hub.position"][-1], [0, 1, -4.905], atol=1e-12)
    assert not np.any(run["hub.omega"])


def test_a_cart_on_a_sloping_line_carries_a_pendulum():
    """The center of mass slides as a particle would, and the line does no work."""
    axis = np.array([3, 0, -4]) / 5
    scenario = vm.Scenario(
        run=vm.Run(duration=1.0, sample=0.25, step=0.002),
        gravity=DOWN,
        hub=vm.Hub(mass=3, confined="line", axis=axis),
        initial=vm.Initial(attitude=[1, 2, 3, 4], velocity=2 * axis),
        effectors={"arm": vm.HingedBody(mass=1, com=[1, 0, 0], axis=[0, 1, 0])},
    )
    run = vm.simulate(scenario)
    along = run["system.com"] @ axis
    np.testing.assert_allclose(along - along[0], 2 * run.time + 0.4 * 9.81 * run.time**2, atol=1e-9)
    np.testing.assert_allclose(np.cross(run["hub.position"], axis), 0, atol=1e-13)
    assert np.ptp(run["arm.angle"]) > 0.3 and not np.any(run["hub.omega"])


@pytest.mark.slow
def test_a_hub_on_a_plane_slides_and_turns_and_its_books_balance():
    normal, attitude = np.array([1, 2, 2]) / 3, np.array([1, 2, 3, 4]) / np.sqrt(30)
    turn, inertia = np.asarray(vm.rotation_matrix(attitude)), np.diag([2.0, 3.0, 4.0])
    normal_B, torque = turn.T @ normal, np.array([1.0, -2.0, 0.5])
    scenario = vm.Scenario(
        run=RUN,
        hub=vm.Hub(mass=3, inertia=inertia, com=[0.1, 0.2, 0], confined="plane", axis=normal),
        initial=vm.Initial(attitude=attitude, omega=0.5 * normal_B),
        effectors={
            "twist": vm.Force(torque=torque),
            "load": vm.LoadPerMass(acceleration=[0, 0, -9.81]),
        },
    )
    run, slope = vm.simulate(scenario), np.array([0, 0, -9.81]) + 9.81 * normal[2] * normal
    spin = 0.5 + torque @ normal_B / (normal_B @ inertia @ normal_B)
    np.testing.assert_allclose(run["hub.omega"][-1], spin * normal_B, atol=1e-12)
    change = run["system.com_velocity"][-1] - run["system.com_velocity"][0]
    np.testing.assert_allclose(change, slope, atol=1e-8)
    assert vm.audit(scenario).error < 1e-8


def with_hub(initial=None, **keys):
    return vm.Scenario(run=RUN, hub=vm.Hub(mass=1, inertia=[1, 1, 1], **keys), initial=initial)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: with_hub(confined="plane"), "axis is missing"),
        (lambda: with_hub(axis=[1, 0, 0]), "confined is missing"),
        (lambda: with_hub(vm.Initial(omega=[1, 0, 0]), point=True), "cannot turn"),
        (
            lambda: with_hub(vm.Initial(velocity=[1, 1, 0]), confined="line", axis=[1, 0, 0]),
            "along hub.axis",
        ),
        (
            lambda: with_hub(vm.Initial(omega=[1, 0, 0]), confined="plane", axis=[0, 0, 1]),
            "out of its plane",
        ),
        (lambda: with_hub().replace(effectors={"b": vm.LoadPerMass(on="hbu")}), 'mean "hub"'),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(vm.InputError, match=message):
        build()
