"""From a user's matrices to a modal body."""

import itertools

import numpy as np
import pytest
import scipy.io
import scipy.linalg
import scipy.sparse
from meshes import frame, truss

import vmsim as vm

FILE = """format = 1
[run]
duration = 1
[hub]
fixed = true
[effectors.boom]
type = "modal_body"
mass_matrix = "{}"
stiffness_matrix = "{}"
nodes = "{}"
fixed_nodes = [0, 1, 2]
modes = 3
damping_ratio = 0.01
"""


def modes_of(model, count):
    size = model["mass_matrix"].shape[0] // len(model["nodes"])
    free = slice(size * len(model["fixed_nodes"]), None)
    mass, stiffness = (model[f"{key}_matrix"][free, free] for key in ("mass", "stiffness"))
    squares, vectors = scipy.linalg.eigh(stiffness, mass)
    vectors = np.pad(vectors[:, :count], ((free.start, 0), (0, 0)))
    return squares[:count], vectors.reshape(-1, size, count)


def kinetic_energies(model, body, q):
    """By the mesh's own mass matrix and by the points, in a random motion."""
    random = np.random.default_rng(0)
    velocity, omega, rate = random.normal(size=3), random.normal(size=3), random.normal(size=len(q))
    shapes = modes_of(model, len(q))[1] * np.sqrt(body.mass)
    shapes *= np.sign(np.sum(shapes[:, :3] * body.shown_shapes, (0, 1)) + 1e-9)
    nodal = shapes @ rate
    nodal[:, :3] += velocity + np.cross(omega, model["nodes"] + shapes[:, :3] @ q)
    nodal[:, 3:] += omega[: nodal.shape[1] - 3]
    own = velocity + np.cross(omega, body.points + body.shapes @ q) + body.shapes @ rate
    return nodal.ravel() @ model["mass_matrix"] @ nodal.ravel(), body.mass * (own**2).sum(1).mean()


def test_the_points_of_a_solid_model_have_its_energy_however_it_is_bent():
    body = vm.ModalBody.from_matrices(**truss(), modes=5, tip_node=11)
    np.testing.assert_allclose(body.stiffness / body.mass, modes_of(truss(), 5)[0], rtol=1e-10)
    mesh, points = kinetic_energies(truss(), body, np.array([0.3, -0.2, 0.1, 0.2, -0.1]))
    assert points == pytest.approx(mesh, rel=1e-10)


def test_the_points_of_a_model_with_rotations_have_its_energy_in_small_motions():
    model = frame(bending=(1.0, 2.0))
    body = vm.ModalBody.from_matrices(**model, modes=6)
    mesh, points = kinetic_energies(model, body, np.zeros(6))
    assert points == pytest.approx(mesh, rel=1e-8)
    mesh, points = kinetic_energies(model, body, np.array([0.1, -0.1, 0.02, 0.02, 0, 0]))
    assert points == pytest.approx(mesh, rel=1e-3)


def test_a_large_sparse_model_has_the_cantilevers_frequencies():
    model = frame(elements=120, bending=(1.0, 4.0))
    model |= {k: scipy.sparse.csr_array(model[k]) for k in ("mass_matrix", "stiffness_matrix")}
    body = vm.ModalBody.from_matrices(**model, modes=3)
    expected = [3.516015, 2 * 3.516015, 22.034492]
    np.testing.assert_allclose(np.sqrt(body.stiffness / body.mass), expected, rtol=1e-6)


def changed(key, change):
    model = truss()
    return model | {key: change(model[key])}


def rounded(model, digits):
    printed = np.vectorize(lambda value: float(f"{value:.{digits}g}"))
    return model | {"stiffness_matrix": printed(model["stiffness_matrix"])}


def test_a_rounded_stiffness_is_refused_or_gives_the_right_frequency():
    refused = 0
    for elements, digits in itertools.product((7, 23, 37), (6, 7, 9, 12)):
        try:
            body = vm.ModalBody.from_matrices(**rounded(frame(elements, 1.3), digits), modes=2)
        except vm.InputError as error:
            assert "digits" in str(error) and digits < 12
            refused += 1
        else:
            assert np.sqrt(body.stiffness[0] / body.mass) == pytest.approx(3.516015 / 1.3**2, 5e-3)
    assert refused


def offset_mass():
    motion = np.c_[np.zeros((3, 72)), np.eye(3), np.cross([0.1, 0.2, 0.3], np.eye(3))]
    return frame() | {"mass_matrix": motion.T @ motion}


def test_the_two_modes_of_a_round_beam_stay_together():
    body = vm.ModalBody.from_matrices(**frame() | {"fixed_nodes": range(1)}, modes=1)
    np.testing.assert_allclose(np.sqrt(body.stiffness / body.mass), [3.516015] * 2, rtol=1e-5)


def lopsided(matrix):
    return matrix + 0.01 * matrix[9, 9] * np.outer(np.eye(36)[9], np.eye(36)[12])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (changed("mass_matrix", lopsided), r"mass_matrix is not symmetric: \[(9, 12|12, 9)\]"),
        (changed("stiffness_matrix", np.tril), "stiffness_matrix is not symmetric.*both triangles"),
        (changed("mass_matrix", lambda m: m[9:, 9:]), r"shape \(27, 27\).*36 rows or 72"),
        (changed("stiffness_matrix", lambda m: np.eye(72)), "72 rows, but mass_matrix has 36"),
        (changed("mass_matrix", lambda m: m - 0.15 * np.eye(36)), "mass_matrix is not positive"),
        (changed("mass_matrix", lambda m: 9 * m - 8 * np.diag(m.diagonal())), "not positive"),
        (changed("mass_matrix", np.zeros_like), "mass_matrix is not positive"),
        (changed("stiffness_matrix", np.negative), "stiffness_matrix is not positive"),
        (changed("stiffness_matrix", lambda m: m + 1e3 * np.eye(36)), "without supports"),
        (changed("stiffness_matrix", lambda m: m * np.nan), "stiffness_matrix.*not finite"),
        (changed("fixed_nodes", lambda _: [0, 1]), "from moving and turning"),
        (changed("fixed_nodes", lambda _: [12]), "from 0 to 11"),
        (changed("nodes", lambda nodes: nodes[:, :2]), "a row of x, y, z"),
        (rounded(frame(20, length=1.3), 6), "too few digits"),
        (rounded(truss(), 7) | {"fixed_nodes": [0, 2]}, "too few digits|moving and turning"),
        (offset_mass(), "modes = 6 is more than the 3 free"),
        (truss() | {"modes": 30}, "modes = 30 is more than the 27 free"),
    ],
)
def test_a_faulty_model_is_refused(model, message):
    with pytest.raises(vm.InputError, match=message):
        vm.ModalBody.from_matrices(**model)


@pytest.fixture
def folder(tmp_path):
    mass, stiffness, nodes, _ = truss().values()
    np.savez(tmp_path / "all.npz", M=mass, K=stiffness, Nodes=nodes)
    np.save(tmp_path / "nodes.npy", nodes)
    scipy.sparse.save_npz(tmp_path / "k.npz", scipy.sparse.csc_array(stiffness))
    scipy.io.mmwrite(tmp_path / "m.mtx", scipy.sparse.coo_array(mass), symmetry="symmetric")
    scipy.io.mmwrite(tmp_path / "k.mtx", stiffness)
    text = (tmp_path / "k.mtx").read_text().upper().replace("E+", "D+").replace("\n", "\r\n\r\n")
    (tmp_path / "typed.mtx").write_bytes(text.encode("utf-16"))
    rows = np.c_[np.arange(len(nodes)), 1e3 * nodes]
    header = "Boom, issue 2\nid;X (mm);Y (mm);Z (mm)"
    np.savetxt(tmp_path / "nodes.csv", rows, delimiter=";", header=header, comments="")
    return tmp_path


def load(folder, *names):
    (folder / "boom.toml").write_text(FILE.format(*names))
    return vm.load(folder / "boom.toml")


@pytest.mark.parametrize(
    "names",
    [
        ["all.npz"] * 3,
        ["m.mtx", "k.mtx", "nodes.npy"],
        ["m.mtx", "k.npz", "nodes.csv"],
        ["all.npz", "typed.mtx", "all.npz"],
    ],
)
def test_every_kind_of_file_gives_the_same_body_and_is_saved_whole(names, folder, tmp_path_factory):
    expected = vm.ModalBody.from_matrices(**truss(), modes=3)
    scenario = load(folder, *names)
    np.testing.assert_allclose(scenario.get("boom.stiffness"), expected.stiffness, rtol=1e-10)
    np.testing.assert_allclose(scenario.get("boom.shown_shapes"), expected.shown_shapes, atol=1e-9)
    vm.save(scenario, elsewhere := tmp_path_factory.mktemp("other") / "saved.toml")
    for key in ("shapes", "stiffness", "damping_ratio"):
        np.testing.assert_array_equal(
            vm.load(elsewhere).get(f"boom.{key}"), scenario.get(f"boom.{key}")
        )
    assert "boom.stiffness" in scenario.parameters() and "boom.shapes" not in scenario.parameters()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("gone.npz", None, "gone.npz cannot be read"),
        ("bad.npz", "text", "holds no plain arrays"),
        ("bad.mtx", "%%MatrixMarket matrix array real general\n1 1\n1,5\n", "with a point"),
        ("bad.mtx", "%%MatrixMarket matrix array real general\n99999 99999\n1\n", "fewer lines"),
        ("bad.mtx", "%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n1 2 1\n2 1 1", "both"),
        ("bad.csv", "1 2\n3\n", 'Line 2 = "3" does not have the 2 cells'),
    ],
)
def test_a_faulty_file_is_named(name, content, message, folder):
    if content is not None:
        (folder / name).write_text(content)
    with pytest.raises(vm.InputError, match=f"effectors.boom.mass_matrix: .*{message}"):
        load(folder, name, "all.npz", "all.npz")


@pytest.mark.parametrize(
    "header",
    [
        "X Location (mm),Y Location (mm),Z Location (mm)",
        "x/mm,y/mm,z/mm",
        "x_coord,y_coord,z_coord\nmm,mm,mm",
        "# Nodes in millimetres",
    ],
)
def test_the_unit_of_the_nodes_is_found_however_it_is_written(header, folder):
    np.savetxt(folder / "n.csv", 1e3 * truss()["nodes"], delimiter=",", header=header, comments="")
    assert load(folder, "all.npz", "all.npz", "n.csv").get("boom.shown_nodes").max() == 1.5


def test_an_archive_cannot_run_code(folder):
    np.savez(folder / "objects.npz", mass=np.array([print], object))
    with pytest.raises(vm.InputError, match="holds no plain arrays"):
        load(folder, "objects.npz", "all.npz", "all.npz")
