# %% [markdown]
# # vmsim against MJX
#
# MJX, MuJoCo's engine in JAX, runs the reference burn with none of vmsim's dynamics. By default it
# applies gravity at each body, and vmsim at the system's center of mass, as Basilisk does.

# %%
import vmsim as vm

comparison = vm.compare()
print(*comparison.summary["notes"])
comparison

# %% [markdown]
# The thick translucent lines are MJX. The slosh agrees throughout, while gravity's torque slowly
# draws the pitch rates apart.

# %%
figures = vm.plot(comparison)
figures["overview"]

# %% [markdown]
# With gravity applied alike, the gap in the orbit closes by seven orders of magnitude.

# %%
figures["difference_overview"]

# %% [markdown]
# What remains comes from the small inertia that MuJoCo wants a pendulum's bob to have. With a point
# bob the two differ by rounding and by their integration errors.

# %%
vm.compare(gravity="bodies", bob_inertia=0)

# %% [markdown]
# The twin is an ordinary MJCF model.

# %%
print(comparison.mjcf)
