"""Contact in files and paths, and what is refused before a run."""

import jax
import numpy as np
import pytest
from vehicles import CASES

import vmsim as vm
from vmsim.contact.pairs import collision_pairs
from vmsim.files.scenario_file import from_toml
from vmsim.scenario.parts import vehicles_of

TEXT = (CASES / "rolling_ball.toml").read_text()
BALL = from_toml(TEXT)
PAIR = "contact.pairs.steel_on_rock"
OTHER = """
[objects.other]
type = "vehicle"
hub = {mass = 1, inertia = [1, 1, 1]}
effectors.nose = {type = "collider", radius = 1, material = "rock"}
[contact.pairs.rocks]
materials = ["rock", "rock"]
"""
ARM = """
[effectors.arm]
type = "hinged_body"
axis = [0, 0, 1]
inertia = [1, 1, 1]
"""
SPHERE = 'shape = "sphere"\nradius = 0.1'


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            '["steel", "rock"]',
            '["steel", "sand"]',
            r'effectors.ball.material = "steel" can touch "rock", of the ground, but no pair .* '
            r'Add \[contact.pairs.NAME\] with materials = \["steel", "rock"\]',
        ),
        ('["steel", "rock"]', '["steel"]', f"{PAIR}.materials = .* is not two names"),
        ("restitution = 0.0", "restitution = 1.5", f"{PAIR}.restitution = 1.5 is too large"),
        ("restitution", "restitusion", f'{PAIR}.restitusion .* Did you mean "restitution"'),
        ("static_friction = 0.3", "static_friction = 0.1", "below the dynamic friction"),
        ('"semi_implicit_euler"', '"rk4"', 'run.solver = "rk4" cannot .* "semi_implicit_euler"'),
        ("step = 0.001", "", "run.solver .* Give a step"),
        ('"rigid"', '"hard"', 'contact.model = "hard" is not an option'),
        ("[contact.pairs.steel_on_rock]", "[[contact.pairs]]", "contact.pairs must have names"),
        ("[contact.pairs.steel_on_rock]", '[contact.pairs."a.b"]', "cannot be used in a path"),
        ('"sphere"', '"box"', "ball.radius does not apply.*\n.*ball.size is missing"),
        (SPHERE, 'shape = "mesh"\nvertices = [[0, 0, 0], [1, 0, 0], [0, 1, 0]]', "no volume"),
        (SPHERE, 'shape = "mesh"\nvertices = [1, 2, 3]', "ball.vertices has the shape"),
        ("[ground]", "[ground]\nheights = [[0, 1], [1, 0]]", "heights and spacing go together"),
        ("[ground]", "[ground]\nheights = [0, 1]\nspacing = [1, 1]", "at least two rows"),
        ("[ground]", '[ground]\nheights = "none.csv"\nspacing = [1, 1]', "ground.heights: .*none"),
        ("", '[contact.pairs.twin]\nmaterials = ["rock", "steel"]', "Keep one of the two pairs"),
        ("", OTHER.replace('"vehicle"', '"vehicle"\nstep = 0.01'), "different solvers. Link them"),
        ("", ARM + "min_angle = 1", "effectors.arm.angle = 0.0 is outside the limits"),
        ("", ARM + "min_angle = 0\nmax_angle = 0", "max_angle = 0.0 leaves no travel"),
        ("", ARM + "max_angle = 1\nacceleration = 0", "cannot stop a motion that is prescribed"),
        ("", ARM + "limit_restitution = 1", "has no limit to act at"),
    ],
)
def test_bad_input_names_the_place_and_the_remedy(old, new, message):
    with pytest.raises(vm.InputError, match=message):
        from_toml(TEXT.replace(old, new) if old else f"{TEXT}\n{new}")


def test_a_soft_pair_takes_a_damping_or_a_restitution():
    with pytest.raises(vm.InputError, match=f"{PAIR}.restitution = 0.5 is given beside a damping"):
        BALL.set({"contact.model": "soft", f"{PAIR}.damping": 1, f"{PAIR}.restitution": 0.5})


def test_tools_that_cannot_follow_contact_say_so():
    for tool in (vm.audit, vm.linearize):
        with pytest.raises(vm.InputError, match=r'contact.model = "rigid" .* Set it to "soft"'):
            tool(BALL)
    with pytest.raises(vm.InputError, match=r"(?s)run.solver.*ball is a Collider.*arm has a limit"):
        vm.Twin(from_toml(TEXT + ARM + "max_angle = 1"))


def test_pairs_that_cannot_meet_are_left_out():
    def couples(scenario):
        found = collision_pairs(vehicles_of(scenario), scenario.ground, scenario.contact)
        return {(pair.first.name, pair.second and pair.second.name) for pair in found}

    both = from_toml(TEXT + OTHER)
    both = both.replace(effectors={**both.effectors, "twin": both.effectors["ball"]})
    always = {("ball", None), ("twin", None), ("ball", "nose"), ("twin", "nose")}
    assert couples(both) == {*always, ("nose", None)}
    assert couples(both.set({"other.hub.fixed": True})) == always
    assert couples(both.set({f"{PAIR}.ignore": True})) == {("nose", None)}


def test_a_pair_has_paths():
    rougher = BALL.set({f"{PAIR}.static_friction": 0.9, "contact.frequency": "50 rad/s"})
    assert rougher.parameters()[f"{PAIR}.static_friction"] == 0.9
    assert rougher.contact.pairs["steel_on_rock"].dynamic_friction == 0.3
    assert rougher.unit(f"{PAIR}.stribeck_speed") == "m/s"


def test_files_of_heights_and_meshes_are_read_and_saved_inside_the_scenario(tmp_path):
    (tmp_path / "hills.csv").write_text("0, 0.1, 0.2\n0.3, 0.4, 0.5\n")
    corners = "v 0 0 0\nv 100 0 0\nv 0 100 0\nv 0 0 100\n"
    (tmp_path / "foot.obj").write_text(corners + "f 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n")
    text = TEXT.replace("[ground]", '[ground]\nheights = "hills.csv"\nspacing = [1, 2]')
    (tmp_path / "a.toml").write_text(text.replace(SPHERE, 'file = "foot.obj"\nfile_unit = "mm"'))
    scenario = vm.load(tmp_path / "a.toml")
    assert scenario.ground.heights[1, 0] == 0.3
    assert scenario.effectors["ball"].vertices.sum() == pytest.approx(0.3)
    (tmp_path / "apart").mkdir()
    vm.save(scenario, tmp_path / "apart" / "b.toml")
    again = vm.load(tmp_path / "apart" / "b.toml")
    assert jax.tree.structure(again) == jax.tree.structure(scenario)
    jax.tree.map(np.testing.assert_array_equal, again, scenario)
    (tmp_path / "hills.csv").write_text("x, y\n1, 2\n")
    with pytest.raises(vm.InputError, match=r"ground.heights: .*hills.csv: Line 1"):
        vm.load(tmp_path / "a.toml")


def test_a_mesh_keeps_its_hull_alone_and_a_dense_one_is_refused():
    points = np.random.default_rng(0).normal(size=(400, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    with pytest.raises(vm.InputError, match=r"400 corners.* Simplify the mesh"):
        vm.Collider(shape="mesh", vertices=points)
    cube = vm.Collider(shape="mesh", vertices=np.r_[0.9 * points, np.sign(points)])
    assert (len(cube.vertices), len(cube.topology.faces), len(cube.topology.edges)) == (8, 6, 12)
