"""The figures of the notebooks on the spinner, on slosh from flight data, and on the best burn."""

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import solve_ivp
from vehicles import G0

import vmsim as vm

pytestmark = [pytest.mark.slow, pytest.mark.optimized]


def test_a_spinner_keeps_its_momentum_and_ends_in_a_flat_spin():
    damper = vm.SpringMass(mass=20, stiffness=80, damping=100, position=[0.6, 0, 0], axis=[0, 0, 1])
    spinner = vm.Scenario(
        run=vm.Run(duration=40_000, sample=2),
        hub=vm.Hub(mass=500, inertia=[400, 420, 150]),
        initial=vm.Initial(omega=[0.05, 0, 3]),
        effectors={"damper": damper},
    )
    run, reduced = vm.simulate(spinner), 500 * 20 / 520
    time, omega = np.asarray(run.time), np.asarray(run["hub.omega"])
    z, speed = (np.asarray(run[f"damper.{name}"])[:, None] for name in ("displacement", "rate"))
    arm = [0.6, 0, 0] + z * [0, 0, 1]
    velocity, own = np.cross(omega, arm) + speed * [0, 0, 1], omega * [400, 420, 150]
    momentum = np.linalg.norm(own + reduced * np.cross(arm, velocity), axis=1)
    energy = (own * omega + reduced * velocity**2).sum(1) / 2 + 40 * z[:, 0] ** 2
    np.testing.assert_allclose(momentum, 471.1939, atol=5e-5)
    assert (np.diff(energy) < 1e-9).all()
    # In the flat spin the damper feels the nutation only to second order, so it dies like 1 / t.
    late, rate = time > 4000, np.linalg.norm(omega, axis=1)
    limits = np.polyfit(1 / time[late], np.c_[energy, rate, np.abs(omega[:, 1])][late], 2)[-1]
    assert limits[0] == pytest.approx(260.028, abs=5e-4)
    assert limits[1:] == pytest.approx(1.10370, abs=5e-6)


def test_fits_to_the_twin_cover_the_truth_at_the_stated_rate():
    flight, random = vm.reference_burn(duration=80, step=0.25), np.random.default_rng(0)
    times = np.sort(np.r_[random.uniform(0, 35, 60), random.uniform(50, 80, 60)])
    flown = vm.Twin(flight.set({"run.sample": None, "run.sample_times": times})).simulate()
    truth = {path: flight.get(path) for path in ("slosh.length", "slosh.mass", "slosh.damping")}
    trials, scores, squares = 60, [], []
    for _ in range(trials):
        guess = flight.set({p: v * random.choice([0.7, 1.3]) for p, v in truth.items()})
        gyro = flown["hub.omega"][1:-1] + random.normal(0, np.radians(0.002), (len(times), 3))
        fit = vm.fit(guess, {"time": times, "hub.omega": gyro}, list(truth))
        assert fit.converged
        errors = np.array([fit[path] - value for path, value in truth.items()])
        scores.append(errors / list(fit.sigma.values()))
        squares.append(errors @ np.linalg.solve(fit.covariance, errors))
    for sigmas in (1, 2):
        covered = (np.abs(scores) < sigmas).sum(0)
        print(f"Within {sigmas} sigma: {covered} of {trials}")
        low, high = stats.binom.interval(0.995, trials, 2 * stats.norm.cdf(sigmas) - 1)
        assert ((low <= covered) & (covered <= high)).all()
    low, high = stats.chi2.interval(0.995, 3 * trials)
    print(f"Sum of squares: {sum(squares):.1f} for {3 * trials}")
    assert low < sum(squares) < high


MU, RADIUS, APOGEE = 3.98600436e14, 7e6, 7.5e6


def propellant(run):
    return run["system.mass"][0] - run["system.mass"][-1]


def apogee_of(position, velocity):
    axis, eccentricity, *_ = vm.elements_from_state(position, velocity, MU)
    return axis * (1 + eccentricity)


def apogee(run):
    return apogee_of(run["system.com"][-1], run["system.com_velocity"][-1])


def cheapest(scenario, *pointing, mode="auto"):
    goal = vm.Constraint(apogee, equals=APOGEE)
    free = ["engine.burns[0,1]", *pointing]
    best = vm.optimize(scenario, propellant, free, constraints=goal, mode=mode)
    assert best.converged
    return best


def point_mass(steering, direction, **effectors):
    """It tumbles, which ideal steering must ignore."""
    engine = {"thrust": 445, "isp": 234, "burns": [[0, 800]], "gimbal": [0, 0]}
    return vm.Scenario(
        run=vm.Run(duration=1000, sample=100, step=2),
        hub=vm.Hub(mass=1500, inertia=[1200, 2000, 1900]),
        initial=vm.Initial(omega=[0.01, 0.02, 0.03]),
        gravity=vm.PointGravity(mu=MU),
        orbit=vm.Orbit(semi_major_axis=RADIUS),
        effectors={
            "tank": vm.Tank(mass=1500, radius=0.75),
            "engine": vm.Thruster(tank="tank", steering=steering, direction=direction, **engine),
            **effectors,
        },
    )


def test_an_impulse_and_a_burn_along_the_velocity():
    along = point_mass("velocity", [0, 0, 1])
    impulse = cheapest(along.set({"engine.thrust": 445e3, "engine.burns": [[0, 0.8]]}))
    kick = np.sqrt(MU / RADIUS) * (np.sqrt(2 * APOGEE / (RADIUS + APOGEE)) - 1)
    assert impulse.objective == pytest.approx(-3000 * np.expm1(-kick / (234 * G0)), rel=1e-6)
    assert impulse.objective == pytest.approx(163.995, rel=1e-5)
    assert cheapest(along).objective == pytest.approx(166.792, rel=1e-5)


def test_the_best_inertial_direction():
    best = cheapest(point_mass("inertial", [0, 1, 0.2]), "engine.direction", mode="reverse")
    assert best.objective == pytest.approx(169.968, rel=1e-5)
    assert abs(best["engine.direction"][2]) < 1e-3


@pytest.fixture(scope="module")
def steered():
    plan = vm.Profile(input="engine.gimbal", times=[0, 430, 860], values=np.zeros((3, 2)))
    return cheapest(point_mass("velocity", [0, 0, 1], plan=plan), "plan.values")


def test_a_steering_profile_beats_the_velocity_in_an_independent_run_too(steered):
    def rates(t, y):
        pitch = np.interp(t, [0, 430, 860], steered["plan.values"][:, 1])
        heading, mass = np.arctan2(y[4], y[3]) + pitch, 3000 - 445 / (234 * G0) * t
        thrust = 445 / mass * np.array([np.cos(heading), np.sin(heading), 0])
        return np.r_[y[3:], thrust - MU * y[:3] / np.linalg.norm(y[:3]) ** 3]

    start, span = [RADIUS, 0, 0, 0, np.sqrt(MU / RADIUS), 0], steered["engine.burns"][0]
    end = solve_ivp(rates, span, start, rtol=1e-12, atol=1e-9).y[:, -1]
    assert apogee_of(end[:3], end[3:]) == pytest.approx(APOGEE, abs=0.1)
    assert 163.995 < steered.objective < 166.792 - 0.3


def test_with_slosh_the_best_start_does_as_well_as_ideal_steering(steered):
    vehicle = vm.reference_burn(duration=900, step=1).set({"engine.burns": [[0, 800]]})
    best = cheapest(vehicle, "initial.attitude", "initial.omega")
    print(best.objective, steered.objective)
    assert np.ptp(best.trajectory["slosh.direction.x"]) > 0.03
    assert best.objective == pytest.approx(steered.objective, rel=1e-4)
