"""Seeded random programs of arrays, loops and branches."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from vmsim.compiler.tracing import when
from vmsim.compiler.wrappers import compiled_once

# The last is too long to be written out, and fills no whole number of vectors.
LENGTHS = (1, 3, 5, 70)
# XLA's gradient of an extreme is NaN where it computes the operand twice and rounds differently.
_EXTREMES = [lambda a, axis=None, f=f: f(lax.stop_gradient(a), axis) for f in (jnp.max, jnp.min)]


def inputs(seed, runs):
    random = np.random.default_rng(seed)
    return [random.normal(size=(runs, *shape)) for shape in ((), (3,), (70,), (5, 3), (70, 3))]


def program(seed, length=14, depth=2):
    """A function of any arrays of those lengths. Each call of it takes the same steps."""

    def function(*arrays):
        steps = _Steps(np.random.default_rng(seed), list(arrays), depth)
        for _ in range(length):
            steps.pool.append(jnp.tanh(steps.one()) + 0.1 * steps.scalar())
        return steps.pool[len(arrays) :]

    return function


class _Steps:
    def __init__(self, random, pool, depth):
        self.random, self.pool, self.depth = random, pool, depth

    def pick(self, options):
        return options[self.random.integers(len(options))]

    def array(self, rank=0):
        return self.pick([a for a in self.pool[-7:] if a.ndim >= rank] or [jnp.ones((3,) * rank)])

    def like(self, shape):
        return jnp.resize(self.array(), shape)

    def scalar(self):
        return self.pick([jnp.mean, *_EXTREMES, lambda a: a.ravel()[-1]])(self.array())

    def index(self, count):
        return jnp.floor((jnp.sin(7 * self.scalar()) + 1.01) * count / 2.1).astype(int)

    def inner(self, shape):
        """A smaller program of one more array, which gives one of this shape."""
        function = program(self.random.integers(2**32), 3, self.depth - 1)
        outside = self.array(), self.array(1)
        return lambda a: jnp.resize(sum(jnp.resize(r, shape) for r in function(*outside, a)), shape)

    def one(self):
        plain = (self.arithmetic, self.reduction, self.product, self.movement, self.lookup)
        nested = (self.scan, self.rows, self.tested_loop, self.branch, self.calls)
        return self.pick(plain + nested * (self.depth > 0))()

    def arithmetic(self):
        a = self.array()
        b = self.pick([self.like(a.shape), self.scalar(), 0.0, 1.0, -1.0])
        return self.pick(
            [
                *(lambda: a + b, lambda: -a * b, lambda: b - a, lambda: a / (2 + b**2)),
                *(lambda: jnp.where(a > b + 0.05, a, -b), lambda: jnp.maximum(a, b + 0.05)),
                *(lambda: jnp.exp(a) * jnp.cos(b), lambda: jnp.sqrt(1 + a**2) - jnp.sin(a)),
            ]
        )()

    def reduction(self):
        a = self.array(1)
        reduce = self.pick([jnp.sum, *_EXTREMES, jnp.cumsum, lambda a, k: (a / 2).prod(k)])
        return reduce(a, int(self.random.integers(a.ndim))) / 4

    def product(self):
        a = self.array(1)
        return a @ self.like((a.shape[-1], self.pick(LENGTHS[:3]))) / a.shape[-1]

    def movement(self):
        a = self.array(1)
        return self.pick(
            [
                *(lambda: a.T, lambda: a[::-1], lambda: jnp.roll(a, 2, 0)),
                lambda: jnp.concatenate([a[1:], self.like(a.shape)[:1]]),
                lambda: jnp.pad(a, [(1, 0)] * a.ndim)[(slice(-1),) * a.ndim],
                lambda: self.like((self.pick(LENGTHS), self.pick(LENGTHS[:3]))),
            ]
        )()

    def lookup(self):
        a = self.array(1)
        at, places = self.index(len(a)), self.random.integers(len(a), size=self.pick(LENGTHS))
        return self.pick(
            [
                *(lambda: a[at], lambda: a[(places + at) % len(a)], lambda: jnp.roll(a, at, 0)),
                *(lambda: a.at[at].set(self.scalar()), lambda: a.at[places].add(self.scalar())),
            ]
        )()

    def scan(self):
        rows, first = self.array(1), self.pick([self.array(), jnp.zeros(3)])
        turn = self.inner(first.shape)

        def step(carried, row):
            return (carried + turn(carried * row.mean())) / 3, carried.sum() * row

        last, each = lax.scan(step, first, rows, reverse=self.pick([False, True]))
        return self.pick([last, each])

    def rows(self):
        return lax.map(self.inner(self.pick([(), (3,)])), self.array(1))

    def tested_loop(self):
        """Reverse mode cannot go through it, so it takes constants."""
        constants = _Steps(self.random, lax.stop_gradient(self.pool), self.depth)
        turn = constants.inner((first := constants.array()).shape)
        return lax.fori_loop(0, self.index(4), lambda _, a: turn(a) / 2, first)

    def branch(self):
        a, test = self.array(), self.scalar() > 0.1
        turn = self.inner(a.shape)
        if self.pick([False, True]):
            return when(test, lambda a: jnp.where(test, turn(a), a), a)
        return lax.switch(self.index(3), [turn, jnp.cos, lambda a: a], a)

    def calls(self):
        function, a, b = program(self.random.integers(2**32), 3, 0), self.array(), self.array()
        shared = compiled_once(lambda a, b: sum(jnp.resize(r, a.shape) for r in function(a, b)))
        first = lax.fori_loop(0, 2, lambda _, a: shared(shared(a, b), b), a)
        return jax.vmap(shared, (0, None))(jnp.stack([first, a, -a]), b).mean(0)
