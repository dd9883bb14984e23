"""The native back end of sweeps, against XLA."""

import gc

import equinox as eqx
import equinox.internal as eqxi
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.extend.random import threefry_2x32
from vehicles import rocket

import vmsim as vm
from vmsim.native import kernel, machine, stages
from vmsim.native.graph import UnsupportedError
from vmsim.native.stages import NativeBatch
from vmsim.studies.backends import Backend

pytestmark = pytest.mark.core

SPECIAL = np.array([0.0, 1.0, -1.0, 0.5, -2.5, np.inf, -np.inf, np.nan, 1e300, 7.0, 0.3])
RANDOM = np.random.default_rng(0)
BATCH = {
    "x": RANDOM.normal(size=(11, 4, 6)),
    "odd": np.stack([SPECIAL, RANDOM.permutation(SPECIAL)], 1),
    "i": np.stack([np.arange(-3, 8), RANDOM.permutation(np.arange(-2, 9))], 1),
}


def arithmetic(x, odd, i):
    a, b = odd
    on_all = ("sin", "cos", "tan", "arcsin", "arccos", "arctan", "sinh", "cosh", "tanh", "arcsinh")
    more = ("arccosh", "arctanh", "exp", "exp2", "expm1", "log", "log1p", "cbrt", "sqrt", "square")
    return [
        *(getattr(jnp, name)(x) for name in on_all + more),
        *(f(x) for f in (lax.erf, lax.erfc, lax.logistic, lax.rsqrt, lambda v: lax.erf_inv(v / 4))),
        *(f(size * x) for f in (jnp.sin, jnp.cos) for size in (0, 2**4, 2**20, 2**47)),
        *(f(odd) for f in (jnp.floor, jnp.ceil, jnp.round, lax.round, jnp.sign, jnp.isfinite, abs)),
        *(f(a, b) for f in (jnp.minimum, jnp.maximum, jnp.arctan2, jnp.fmod, jnp.divide)),
        *(a < b, a <= b, a > b, a >= b, a == b, a != b, jnp.clip(a, -1, 2), a - -b, -a * -b / -2),
        *(abs(x) ** power for power in (0, 3, -2, 1.5, -0.5, 5 / 3, x[0, 0])),
        *(x / x[0, 0], 1 - x, 0 - x, x / 4, x / 3, x @ x.T, jnp.einsum("ij,ij->j", x, x)),
        *(x.sum(0), x.prod(1), x.min(), x.max(1), (x > 0).all(0), (x > 1).any(1), x[:0].sum(0)),
        *(jnp.polyval(x[0], x), jnp.copysign(x, x[0]), (x > -1) @ (x < 1).T),
        *(jnp.arctan2(0 - odd, -1.0), jnp.floor(odd / 0.1)),
        *lax.reduce((x, x**2), (0.0, 1.0), lambda a, b: (a[0] + b[0], a[1] * b[1]), (1,)),
        *(x.argmin(0), odd.argmax(), x.cumsum(1), lax.cummax(x, 1, reverse=True), x[:0].sum()),
    ]


def whole_numbers(x, odd, i):
    a, b = i
    small, unsigned = i.astype(np.int32), i.astype(np.uint32)
    return [
        *(lax.div(a, b), lax.rem(a, b), a // b, a % b, lax.div(*unsigned), lax.rem(*unsigned)),
        *(a * b - a, -small, abs(small), ~small, a & b, a | b, a ^ b, jnp.sign(i), i**2),
        *(unsigned << unsigned[::-1], unsigned >> 3, unsigned[0] < unsigned[1], small[0] <= b),
        *(odd.astype(int), odd.astype(np.uint32), odd.astype(bool), unsigned * 1.0, small * 1.0),
        *(small.astype(int), unsigned.astype(int), (i > 0).sum(), x.view(np.uint64)),
        *(i >> i[::-1], eqxi.unvmap_any(i > 9), eqxi.unvmap_all(i > -9)),
        threefry_2x32(unsigned, jnp.arange(6, dtype=np.uint32)),
    ]


def indexing(x, odd, i):
    a, b = i
    modes = ("clip", "drop")
    return [
        *(x[a], x[:, b], x[a, b], x[i], x[np.array([2, 0])], x.ravel()[3 * i], (x > 0)[:, b]),
        *(x.at[i].get(mode="fill"), jnp.take_along_axis(x, jnp.tile(i, (4, 1)), 1)),
        *(x.at[a].set(x[0], mode=mode) for mode in modes),
        *(x.at[:, i].add(x[:, :2], mode=mode) for mode in modes),
        *(x.at[a, b].multiply(3.0), x.at[1:3].max(x[:2]), x.at[i, 0].min(odd)),
        *(lax.dynamic_slice(x, (a, b), (2, 3)), lax.dynamic_update_slice(x, -x[:2, :3], (a, b))),
        *(jnp.interp(x[0], *[np.linspace(-2, 2, 3000) ** k for k in (1, 3)]), jnp.arange(-9, 9)[i]),
        jax.vmap(lambda row, at: row.at[at].add(1.0))(x[:2], i),
        *(x[::-1, 1::2], x.T.reshape(3, 8), lax.reshape(x, (24,), (1, 0)), jnp.tile(x, (2, 1))),
        *(lax.pad(x, 9.0, ((1, -1, 1), (-2, 2, 0))), jnp.stack([x, -x], 1), jnp.tril(x)),
        *(*jnp.split(x, [1, 1], 1), *x, jnp.interp(x[0], np.linspace(-2, 2, 6), x[1])),
    ]


def control_flow(x, odd, i):
    def nested(pair):
        count, total = pair
        return count + 1, lax.fori_loop(0, count, lambda k, t: t + x[0, k] * x[1].sum(), total)

    def costly(v):
        return lax.while_loop(lambda u: u < 50, lambda u: u * (2 + x[0, 0] ** 2), abs(v) + 1)

    rows = (x.T, jnp.arange(6.0))
    return [
        *lax.while_loop(lambda pair: pair[0] < i[0], nested, (0, 0.0)),
        *lax.scan(lambda c, row: (c / 2 + row[0], c * row[1]), x[:, 0], rows, reverse=True),
        lax.scan(lambda c, row: (c / 2 + row[0] * row[1], None), x[:, 0], rows, reverse=True)[0],
        lax.cond(i[0] > 2, costly, jnp.sin, x[1, 1]) + jnp.sin(x[1, 1]),
        lax.switch(i[1], [jnp.cos, lambda v: v, lambda v: v * x[0]], x[2]),
        eqxi.while_loop(lambda v: v < 9, lambda v: 2 * v, abs(x[0, 0]), kind="lax"),
    ]


def in_a_loop(function):
    def looped(shared, own):
        with jax.named_scope("costly"):
            return lax.map(lambda k: function(own["x"] * k, own["odd"], own["i"]), shared)

    return looped


@pytest.mark.parametrize("function", [arithmetic, whole_numbers, indexing, control_flow])
def test_each_operation_gives_xlas_result(function):
    looped, shared = in_a_loop(function), np.array([1.0, -0.5])
    ours = NativeBatch(looped, "costly", shared, BATCH)(BATCH, 11)
    theirs = jax.jit(jax.vmap(looped, (None, 0)))(shared, BATCH)
    for index, (a, b) in enumerate(zip(ours, theirs, strict=True)):
        assert a.dtype == b.dtype
        if a.dtype == float:
            np.testing.assert_allclose(a, b, 1e-13, 1e-15, err_msg=f"result {index}")
        else:
            np.testing.assert_array_equal(a, b, err_msg=f"result {index}")


def test_the_widest_vectors_give_the_same_numbers(monkeypatch):
    """LLVM splits those that this processor lacks."""
    results = []
    for width in (4, 8):
        monkeypatch.setattr(machine, "vector_width", lambda width=width: width)
        results.append(NativeBatch(in_a_loop(control_flow), "costly", np.ones(2), BATCH)(BATCH, 11))
    jax.tree.map(np.testing.assert_array_equal, *results)


def test_machine_code_is_freed_when_its_trace_is_forgotten():
    def alive():
        gc.collect()
        return sum(type(thing) is machine.Machine for thing in gc.get_objects())

    stages._stages.cache_clear()
    before, native = alive(), NativeBatch(in_a_loop(control_flow), "costly", np.ones(2), BATCH)
    assert alive() == before + 1
    del native
    stages._stages.cache_clear()
    assert alive() <= before


def test_each_run_looks_up_its_own_table():
    def looped(shared, own):
        def row(k):
            return jnp.append(own["x"].ravel(), jnp.array([np.inf, 0.0]))[own["i"] + k]

        with jax.named_scope("costly"):
            return lax.map(row, shared)

    shared, batch = np.array([3, 10, 17]), BATCH | {"x": np.where(BATCH["x"][0] > 1, 1, BATCH["x"])}
    ours = NativeBatch(looped, "costly", shared, batch)(batch, 11)
    np.testing.assert_array_equal(ours, jax.vmap(looped, (None, 0))(shared, batch))
    assert np.isinf(ours).any()


def test_a_zero_that_was_folded_is_noticed_when_it_changes():
    looped = in_a_loop(lambda x, odd, i: x * odd[0] + odd[1])
    native = NativeBatch(looped, "costly", np.ones(2), BATCH | {"odd": np.tile([0.0, 1], (11, 1))})
    later = BATCH | {"odd": np.tile([2.0, 1], (11, 1))}
    np.testing.assert_allclose(native(later, 11)[:, 0], 2 * BATCH["x"] + 1, 1e-15)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x, *_: jnp.sort(x), 'the operation "sort"'),
        (lambda x, *_: x.at[1].apply(jnp.cos), 'the operation "scatter"'),
        (lambda x, *_: eqx.error_if(x, x > 1e3, "large"), "has the operation"),
        (lambda x, _, i: jnp.roll(x[0, 0] * np.arange(99), i[0]), "numbers, more than 4,000"),
        (lambda x, *_: jnp.fft.fft(x).real, "the type complex128"),
        (lambda x, *_: jax.debug.print("{}", x) or x, 'the operation "debug_'),
        (lambda x, *_: (x[0, 0] * jnp.arange(1e6)).sum(), "an array of 1,000,000 numbers"),
    ],
)
def test_what_cannot_be_compiled_is_named(function, reason):
    with pytest.raises(UnsupportedError, match=reason):
        NativeBatch(in_a_loop(function), "costly", np.ones(2), BATCH)


class Sorting(vm.AbstractEffector):
    def wrench(self, now):
        return vm.Wrench(force=jnp.sort(-now.parent.velocity))


def test_a_sweep_says_how_it_ran(monkeypatch):
    drifting = vm.Scenario(
        run=vm.Run(duration=1, sample=1, step=0.01),
        hub=vm.Hub(mass=1, inertia=[1, 1, 1]),
        initial=vm.Initial(velocity=[3, 2, 1]),
        effectors={"brake": Sorting()},
    )
    masses = {"hub.mass": np.array([1.0, 2.0])}
    runs = vm.sweep(drifting, masses, "hub.velocity")
    assert runs.attrs["backend"] == "xla"
    assert runs.attrs["backend_reason"] == """The run's loop has the operation "sort"."""
    np.testing.assert_allclose(runs["hub.velocity"][:, -1, 0], 3 * np.exp([-1, -0.5]), 1e-9)
    with pytest.raises(vm.InputError, match=r'backend = "native" cannot be used.*"sort"'):
        vm.sweep(drifting, masses, backend="native")
    with pytest.raises(vm.InputError, match=r"backend.*llvm"):
        vm.sweep(drifting, masses, backend="llvm")
    monkeypatch.setattr(kernel, "_MOST_OPERATIONS", 10)
    assert "scalar operations, more than 10." in Backend(rocket(), masses, 2, "auto").reason
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert Backend(rocket(), masses, 2, "auto").reason == "JAX's default device is a GPU."
