# %% [markdown]
# # vmsim in ten minutes
#
# A scenario is a hub and the effectors on it. This one is a 15-minute burn in orbit, with a tank,
# two kinds of slosh and an engine. `vm.load` reads the same from a file.

# %%
import jax
import numpy as np

import vmsim as vm

burn = vm.reference_burn()
burn

# %% [markdown]
# ## Run it
#
# The first run compiles for a second or two. Later ones take milliseconds.

# %%
trajectory = vm.simulate(burn)
trajectory

# %%
vm.plot(trajectory)["overview"]

# %% [markdown]
# ## Change it
#
# Every number has a path, and may be given with a unit. Changing one compiles nothing. Here a
# baffle damps the pendulum ten times as much.

# %%
baffled = burn.set({"slosh.damping": 10 * burn.get("slosh.damping"), "engine.thrust": "100 lbf"})
vm.plot(vm.simulate(baffled))["pendulum"]

# %% [markdown]
# ## Differentiate it
#
# `simulate` is a pure function, so JAX's transformations apply to it as they are.


# %%
def rise(thrust):
    axis = vm.simulate(burn.set({"engine.thrust": thrust}))["orbit.semi_major_axis"]
    return axis[-1] - axis[0]


print(f"{jax.jacfwd(rise)(445.0):.3f} m per N by autodiff")
print(f"{(rise(445.01) - rise(444.99)) / 0.02:.3f} m per N by finite differences")

# %% [markdown]
# ## Sweep it
#
# The vehicle has no attitude control. How does the slosh at ignition change the orbit that it gets?


# %%
def summary(trajectory):
    axis = trajectory["orbit.semi_major_axis"]
    return {"rise": vm.Output((axis[-1] - axis[0]) / 1e3, "km")}


runs = vm.sweep(burn, {"slosh.direction_rate.x": np.linspace(-0.1, 0.1, 64)}, summary)
vm.plot_scatter(runs, "slosh.direction_rate.x", "rise")

# %% [markdown]
# ## Extend it
#
# An effector is a small class. This one takes out the body rates, and the audit shows the energy
# that it removes and that the books still balance.


# %%
class RateDamper(vm.AbstractEffector):
    gain: float = vm.fields.number("N m s", at_least=0)

    def wrench(self, now):
        return vm.Wrench(torque=-self.gain * now.parent.omega)


books = vm.audit(burn.replace(effectors={**burn.effectors, "damper": RateDamper(gain=200)}))
print(f"The damper's work is {books.energy.supplied['damper'][-1]:.4f} J")
books
