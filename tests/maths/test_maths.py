"""Rotations against SciPy, and orbits against their definitions."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import vmsim as vm
from vmsim.maths.rotations import quaternion_from_matrix, quaternion_towards
from vmsim.maths.solves import solve

MU = 3.986e14
turns = st.tuples(*[st.floats(-4, 4)] * 3).map(Rotation.from_rotvec)
angles = st.floats(0.01, 6.27)


def quaternion(turn):
    return turn.as_quat(scalar_first=True)


@given(turns)
def test_matrices_and_quaternions_agree_with_scipy(turn):
    np.testing.assert_allclose(
        vm.rotation_matrix(3 * quaternion(turn)), turn.as_matrix(), atol=1e-14
    )
    assert vm.angle_between(quaternion_from_matrix(turn.as_matrix()), quaternion(turn)) < 1e-14


@given(turns, turns)
def test_the_angle_between_attitudes_ignores_the_sign(a, b):
    expected = (a.inv() * b).magnitude()
    assert vm.angle_between(quaternion(a), -quaternion(b)) == pytest.approx(expected, abs=1e-13)


@given(turns)
def test_mrps_switch_to_the_shadow_set(turn):
    mrp = vm.mrp_from_quaternion(quaternion(turn))
    assert np.linalg.norm(mrp) <= 1 + 1e-15
    assert (Rotation.from_mrp(np.array(mrp)).inv() * turn).magnitude() < 1e-14
    assert vm.angle_between(vm.quaternion_from_mrp(mrp), quaternion(turn)) < 1e-14


@pytest.mark.parametrize("direction", [[0, 0, 1], [0, 0, -1], [1, 0, 0], [0.6, 0, -0.8]])
def test_a_rod_has_no_pole(direction):
    direction = np.array(direction, float)
    rod = vm.rotation_matrix(quaternion_towards(direction))[:, 2]
    np.testing.assert_allclose(rod, direction, atol=1e-15)
    assert np.isfinite(jax.jacrev(quaternion_towards)(direction)).all()


@given(st.floats(0.01, 0.9), st.floats(0.01, 3.1), angles, angles, angles)
def test_elements_survive_a_round_trip(e, inclination, node, periapsis, anomaly):
    elements = vm.Elements(8e6, e, inclination, node, periapsis, anomaly)
    position, velocity = vm.state_from_elements(elements, MU)
    radius = 8e6 * (1 - e**2) / (1 + e * np.cos(anomaly))
    assert position[2] == pytest.approx(
        radius * np.sin(inclination) * np.sin(periapsis + anomaly), abs=1e-6
    )
    assert velocity @ velocity == pytest.approx(MU * (2 / radius - 1 / 8e6))
    np.testing.assert_allclose(vm.elements_from_state(position, velocity, MU), elements, 1e-9)


def test_a_circular_equatorial_orbit_has_defined_angles():
    elements = vm.elements_from_state([0, 7e6, 0], [-np.sqrt(MU / 7e6), 0, 0], MU)
    np.testing.assert_allclose(elements, [7e6, 0, 0, 0, 0, np.pi / 2], atol=1e-12)


@pytest.mark.parametrize("size", [1, 2, 6, 13])
def test_the_small_solve_agrees_with_lapack(size):
    root, right = np.random.default_rng(size).normal(size=(2, size, size))
    matrix = root @ root.T + np.eye(size)
    np.testing.assert_allclose(solve(matrix, right), np.linalg.solve(matrix, right), atol=1e-12)


def test_an_axis_may_have_any_length():
    expected = Rotation.from_rotvec([0, 0.6, 0.8]).as_matrix()
    np.testing.assert_allclose(vm.rotation_about([0, 3, 4], 1.0), expected, atol=1e-15)


def test_impossible_arguments_are_refused():
    with pytest.raises(vm.InputError, match="on no orbit"):
        vm.state_from_elements(vm.Elements(7e6, 1.5), MU)
    with pytest.raises(vm.InputError, match="Give 3 numbers"):
        vm.quaternion_from_mrp([1, 0, 0, 0])
