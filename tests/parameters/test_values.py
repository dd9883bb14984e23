"""Values with units, and their ranges."""

import numpy as np
import pytest
from vehicles import rocket

import vmsim as vm


@pytest.mark.parametrize(
    ("path", "given", "expected"),
    [
        ("engine.thrust", "100 lbf", 444.82216152605),
        ("engine.thrust", " 1.5kN ", 1500),
        ("engine.thrust", "80", 80),
        ("hub.inertia.xx", "1 slug ft^2", 1.3558179483314),
        ("hub.inertia.zz", "12 kg·m²", 12),
        ("initial.omega.x", "60 rpm", 2 * np.pi),
        ("initial.omega[1]", "\N{MINUS SIGN}90 deg/s", -np.pi / 2),
        ("engine.burns[0,1]", "2 min", 120),
        ("effectors.tank.position", ["1 cm", 0, "1 ft"], [0.01, 0, 0.3048]),
        ("engine.direction", [0, 3, 4], [0, 0.6, 0.8]),
        ("engine.throttle", "50 %", 0.5),
        ("hub.inertia.yy", "11 kg-m^2", 11),
        ("hub.inertia.yy", "11 kgm^2", 11),
        ("hub.mass", "1 lbm", 0.45359237),
        ("initial.omega.z", "1 rev/s", 2 * np.pi),
        ("initial.position.x", "1 AU", 149597870700),
    ],
)
def test_a_value_is_stored_in_si(path, given, expected):
    np.testing.assert_allclose(rocket().set({path: given}).get(path), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("path", "given", "message"),
    [
        ("hub.mass", "1,5 kg", "has a comma"),
        ("hub.mass", "1 500 kg", "not a number with a unit"),
        ("hub.mass", "5 m", "wrong kind of unit. Use kg"),
        ("hub.mass", "5 kgg", 'unknown unit "kgg"'),
        ("hub.mass", "1 ton", "ambiguous"),
        ("engine.throttle", 50, "at most 1"),
        ("tank.capacity", 8, "10.0 overfills the tank, whose capacity is 8 kg"),
        ("hub.mass", True, "not a number"),
        ("hub.mass", float("nan"), "not finite"),
        ("hub.mass", 0, "without mass"),
        ("hub.mass", [1, 2], "wrong shape"),
        ("initial.omega.x", "0.5 Hz", "turns or radians"),
        ("hub.inertia", [1, 1, 3], "impossible for a real body"),
        ("hub.inertia", [[2, 1, 0], [0, 2, 0], [0, 0, 2]], "not symmetric"),
        ("engine.direction", [0, 0, 0], "has no direction"),
        ("engine.burns", [[5, 2]], "ends before it starts"),
        ("engine.burns", [[0, 5], [4, 6]], "starts before the previous one ends"),
        ("engine.trust", 1, 'Did you mean "engine.thrust"'),
        ("initial.omega.w", 1, "not a component"),
        ("engine.burns[1,0]", 1, r"shape is \(1, 2\)"),
        ("engine.tank", "engine", 'names no tank.*"tank"'),
        ("tank.parent", "tank", "closes a cycle"),
        ("run.rtol", 1e-6, "Remove one"),
        ("run.sample", 1e-9, "more than 2,000,000 samples"),
    ],
)
def test_a_bad_value_is_refused_at_its_place(path, given, message):
    with pytest.raises(vm.InputError, match=message) as error:
        rocket().set({path: given})
    assert path.split(".")[0] in str(error.value)
