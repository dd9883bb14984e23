"""Flexible bodies, held hubs, water and contact in one vehicle."""

import numpy as np
import pytest

import vmsim as vm

pytestmark = pytest.mark.slow

DOWN = vm.UniformGravity(acceleration=[0, 0, -9.81])


def on_the_ground(model, **pair):
    pair = vm.MaterialPair(materials=["foot", "rock"], **pair)
    return {
        "ground": vm.Ground(material="rock"),
        "contact": vm.Contact(model=model, pairs={"p": pair}),
    }


def test_a_beam_that_rests_on_its_tip_puts_three_eighths_of_its_weight_there():
    beam = vm.ModalBeam(length=1, mass=1, bending_stiffness=5, damping_ratio=0.7, tip_mass=0.1)
    scenario = vm.Scenario(
        run=vm.Run(duration=2, sample=0.5, step=0.002),
        gravity=DOWN,
        hub=vm.Hub(fixed=True),
        initial=vm.Initial(position=[0, 0, 0.01]),
        effectors={
            "beam": beam,
            "foot": vm.Collider(shape="sphere", radius=0.01, material="foot", parent="beam"),
        },
        **on_the_ground("soft", dynamic_friction=0.0),
    )
    run = vm.simulate(scenario)
    # The prop yields, and the beam's own stiffness then carries some of the weight.
    expected = (3 / 8 + 0.1) * 9.81 - 3 * 5 * run["foot.depth"][-1]
    assert run["foot.force.z"][-1] == pytest.approx(float(expected), rel=2e-3)


def test_a_ball_on_a_sloping_line_bounces_along_it():
    axis = np.array([0.6, 0, 0.8])
    scenario = vm.Scenario(
        run=vm.Run(duration=0.2, sample=0.1, step=0.01, solver="semi_implicit_euler"),
        hub=vm.Hub(mass=2, confined="line", axis=axis),
        initial=vm.Initial(position=[0, 0, 0.2], velocity=-axis),
        effectors={"foot": vm.Collider(shape="sphere", radius=0.1, material="foot")},
        **on_the_ground("rigid", dynamic_friction=0.0, restitution=0.5),
    )
    np.testing.assert_allclose(vm.simulate(scenario)["hub.velocity"][-1], 0.5 * axis, atol=1e-9)


def test_a_float_lifts_the_tip_of_a_beam_under_water():
    scenario = vm.Scenario(
        run=vm.Run(duration=1),
        gravity=vm.UniformGravity(acceleration=[0, 0, 9.81]),
        water=vm.Water(density=1000),
        hub=vm.Hub(fixed=True),
        initial=vm.Initial(position=[0, 0, 10]),
        effectors={
            "beam": vm.ModalBeam(length=1, mass=0.1, bending_stiffness=1e3, modes=5),
            "float": vm.Hull(shape="sphere", radius=0.05, parent="beam"),
        },
    )
    expected = (0.1 / 8 - 1000 * 4 / 3 * np.pi * 0.05**3 / 3) * 9.81 / 1e3
    assert vm.equilibrium(scenario)["beam.deflection.z"] == pytest.approx(expected, rel=1e-3)
