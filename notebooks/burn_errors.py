# %% [markdown]
# # What is my 3-sigma burn error, and what drives it?
#
# Thrust, Isp, the masses and the slosh are dispersed over the reference burn. The thrust's
# alignment is not: without an attitude loop, that would tumble the vehicle.

# %%
import vmsim as vm

RUNS = 10_000
burn = vm.reference_burn(sample=5)
dispersions = {
    "engine.thrust": vm.Normal(sigma="1 %"),
    "engine.isp": vm.Normal(sigma="2 s"),
    "hub.mass": vm.Normal(sigma="10 kg"),
    "tank.mass": vm.Normal(sigma="5 kg"),
    "slosh.mass": vm.Normal(sigma="2 %"),
    "slosh.length": vm.Uniform(spread="10 %"),
    "slosh.damping": vm.Normal(sigma="30 %", low=0),
}
outputs = ["system.delta_v", "orbit.semi_major_axis"]
runs = vm.sweep(burn, dispersions, outputs, runs=RUNS, seed=1, method="latin")

# %% [markdown]
# One Jacobian predicts the same spread. The last figure is the Monte Carlo one's standard error.

# %%
linear = vm.sensitivity(burn, dispersions, outputs)
for name in outputs:
    sampled, predicted = 3 * runs[name][:, -1].std(ddof=1), 3 * linear.sigma(name)[-1]
    error = sampled / (2 * RUNS) ** 0.5
    print(f"3 sigma of {name}: linear {predicted:.5g}, sampled {sampled:.5g} +- {error:.2g}")
    assert abs(sampled - predicted) < 3 * error

# %%
vm.plot_bands(runs, "system.delta_v", linear=linear, about_median=True)

# %%
vm.plot_histogram(runs, "orbit.semi_major_axis", linear=linear)

# %% [markdown]
# ## What drives it
#
# The delta-v follows the thrust and the masses. The burn has a fixed length, so Isp hardly matters.

# %%
vm.plot_tornado(linear, "system.delta_v")

# %% [markdown]
# The orbit depends as much on the pendulum. Its initial swing sets the vehicle turning, and nothing
# steers the thrust back.

# %%
vm.plot_tornado(linear, "orbit.semi_major_axis")

# %%
vm.plot_scatter(runs, "engine.thrust", "system.delta_v")

# %% [markdown]
# ## The worst run

# %%
worst = runs["orbit.semi_major_axis"][:, -1].idxmin()
print(*(f"{path} = {value:.5g}" for path, value in vm.inputs_of(runs, worst).items()), sep="\n")
vm.plot(vm.replay(runs, worst))["overview"]
