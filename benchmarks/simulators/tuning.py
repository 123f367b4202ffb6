"""The simulators that the estimator may be tuned on."""

import numpy as np

from benchmarks.simulators.numerics import (
    expand_field,
    find_crossing_step,
    get_final_state,
    gumbel,
    integrate_ode,
    lognormal,
    normal,
    register_in,
    seed_noise,
    solve_tridiagonal,
    uniform,
)

SIMULATORS = {}
simulator = register_in(SIMULATORS)


@simulator(
    lognormal(2.6, 0.15), uniform(3, 7), uniform(4, 9), lognormal(2e-4, 0.5), uniform(20, 45), uniform(0.1, 0.45)
)
def simulate_epidemic(reproduction, latent_days, infectious_days, seeded, measure_day, contact_reduction):
    """ODE: the peak infectious fraction of an SEIR epidemic, whose contacts fall around `measure_day`."""

    def derivative(day, susceptible, exposed, infectious):
        contacts = 1 - contact_reduction / (1 + np.exp((measure_day - day) / 3))
        infections = contacts * reproduction / infectious_days * susceptible * infectious
        return -infections, infections - exposed / latent_days, exposed / latent_days - infectious / infectious_days

    return np.max([state[2] for state in integrate_ode(derivative, (1 - seeded, seeded, 0), 240, 120)], axis=0)


@simulator(
    normal(1, 0.05), lognormal(0.25, 0.2), normal(1, 0.08), uniform(0.1, 0.5), gumbel(0.4, 0.06), uniform(0.6, 1.1)
)
def simulate_duffing(mass, damping, stiffness, hardening, force, frequency):
    """ODE, kinked: the largest displacement of a forced Duffing oscillator."""

    def derivative(time, position, velocity):
        restoring = (stiffness + hardening * position * position) * position
        return velocity, (force * np.sin(frequency * time) - damping * velocity - restoring) / mass

    return np.max([abs(state[0]) for state in integrate_ode(derivative, (0 * mass, 0), 20, 120)], axis=0)


@simulator(
    uniform(0.8, 1.2), uniform(0.4, 0.6), uniform(0.6, 0.9), uniform(0.2, 0.3), normal(4, 0.4), normal(1.5, 0.15)
)
def simulate_predator_prey(growth, predation, mortality, conversion, initial_prey, initial_predators):
    """ODE, oscillating: the prey of a Lotka-Volterra system after about one and a half cycles."""

    def derivative(_, prey, predators):
        return prey * (growth - predation * predators), predators * (conversion * prey - mortality)

    return get_final_state(integrate_ode(derivative, (initial_prey, initial_predators), 11, 60))[0]


@simulator(*[normal(0, 1)] * 20)
def simulate_aquifer(*scores):
    """PDE, skewed: the head in the middle of a recharged aquifer with a lognormal conductivity field."""
    conductivity = np.exp(0.6 * expand_field(np.linspace(0, 1, 40)[:, None], 0.3, scores))
    diagonal, coupling = conductivity[:-1] + conductivity[1:], -conductivity[1:-1]
    return solve_tridiagonal(coupling, diagonal, coupling, np.full_like(diagonal, 40.0**-2))[19]


@simulator(
    lognormal(0.9, 0.15),
    normal(1.6e6, 1.2e5),
    uniform(0.06, 0.09),
    normal(1100, 60),
    uniform(0.5, 0.9),
    lognormal(25, 0.25),
    lognormal(9, 0.25),
    uniform(0, 8e-4),
)
def simulate_fire_wall(conductivity, heat_capacity, thickness, fire, emissivity, hot_film, cold_film, softening):
    """PDE: the cold face's temperature after an hour of fire, with radiation and a conductivity that varies."""
    node_count, step = 12, 120.0
    width = thickness / node_count
    temperature, storage = np.full((node_count, len(fire)), 293.0), heat_capacity * width / step
    for _ in range(30):
        coupling = conductivity * (1 + softening * ((temperature[1:] + temperature[:-1]) / 2 - 293)) / width
        film = hot_film + 5.67e-8 * emissivity * (fire**2 + temperature[0] ** 2) * (fire + temperature[0])
        conductances = np.vstack([film, coupling, cold_film])
        right = storage * temperature
        right[0] += film * fire
        right[-1] += cold_film * 293
        temperature = solve_tridiagonal(-coupling, storage + conductances[:-1] + conductances[1:], -coupling, right)
    return temperature[-1]


@simulator(*[normal(1, 0.04)] * 7, *[normal(1, 0.02)] * 2, lognormal(0.01, 0.3))
def simulate_ladder_filter(*inputs):
    """Circuit, kinked: the largest passband loss in dB of a seventh-order Chebyshev LC filter with lossy inductors."""
    *tolerances, source, load, resistance = inputs
    nominal = (1.1812, 1.4228, 2.0967, 1.5734, 2.0967, 1.4228, 1.1812)
    s = 1j * np.linspace(0.02, 0.92, 32)[:, None]
    voltage, current = 1 + 0 * s, 1 / load
    for index, (value, tolerance) in enumerate(zip(nominal, tolerances, strict=True)):
        if index % 2:
            voltage = voltage + current * (s * value * tolerance + resistance)
        else:
            current = current + voltage * s * value * tolerance
    return 20 * np.log10(abs(voltage + current * source).max(axis=0) / 2)


@simulator(
    normal(17, 0.8), uniform(47, 63), lognormal(1e-3, 0.15), lognormal(40, 0.2), uniform(1, 3), normal(0.7, 0.04)
)
def simulate_rectifier(amplitude, frequency, capacitance, load, source_resistance, diode_drop):
    """Circuit: the ripple of a bridge rectifier with a reservoir capacitor, in its third cycle."""
    voltage, history, step = 0.8 * amplitude, [], 1 / (frequency * 80)
    for index in range(1, 241):  # backward Euler, solved for each state of the diodes
        supply = amplitude * abs(np.sin(2 * np.pi * index / 80)) - 2 * diode_drop
        charge, conductance = capacitance * voltage / step, capacitance / step + 1 / load
        conducting = (charge + supply / source_resistance) / (conductance + 1 / source_resistance)
        voltage = np.maximum(charge / conductance, conducting)
        history.append(voltage)
    return np.ptp(history[160:], axis=0)


@simulator(*[lognormal(1, 0.5)] * 29)
def simulate_ignition(*multipliers):
    """Kinetics, skewed: the time for a branching chain of eight radicals to grow a millionfold."""
    rates = np.array(multipliers)
    propagation, termination = rates[:8] * np.geomspace(1, 30, 8)[:, None], 0.03 * rates[8:16]
    reverse, branching = 0.5 * rates[16:23], rates[23:] * np.geomspace(0.2, 3, 6)[:, None]
    matrix, index = np.zeros((rates.shape[1], 8, 8)), np.arange(8)
    matrix[:, (index + 1) % 8, index] = (propagation * np.where(index == 7, 3, 1)[:, None]).T
    matrix[:, index[:-1], index[1:]] += reverse.T
    matrix[:, 0, 1:7] += branching.T
    matrix[:, index, index] = -(propagation + termination + np.vstack([0 * reverse[:1], reverse])).T
    propagator = np.eye(8) + matrix / 2**10
    for _ in range(10):
        propagator = propagator @ propagator
    pool, history = np.eye(8, 1), [np.zeros(len(matrix))]
    while np.min(history[-1]) < np.log(1e6):
        pool = propagator @ pool
        history.append(history[-1] + np.log(total := pool.sum(axis=(1, 2))))
        pool /= total[:, None, None]
    return find_crossing_step(history, np.log(1e6))


@simulator(lognormal(100, 0.15), normal(30, 3), uniform(0.05, 0.15), lognormal(12, 0.2), *[normal(0, 1)] * 8)
def simulate_mine(investment, first_output, decline, fixed_cost, *price_shocks):
    """Cash flow, kinked: the present value of a mine that can idle, with taxes and losses carried forward."""
    value, log_price, carried_loss = -investment, 0.0, 0.0
    for year, shock in enumerate(price_shocks, 1):
        log_price = 0.8 * log_price + 0.2 * shock
        margin = first_output * (1 - decline) ** year * (2.6 * np.exp(log_price) - 1) - fixed_cost
        cash = np.maximum(margin, -0.3 * fixed_cost)
        taxable = cash - investment / 8 - carried_loss
        carried_loss = np.maximum(-taxable, 0)
        value = value + (cash - 0.3 * np.maximum(taxable, 0)) / 1.08**year
    return value


@simulator(*[lognormal(1, 0.12)] * 10, gumbel(1, 0.15), gumbel(1, 0.15), normal(0, 0.4))
def simulate_truss(*inputs):
    """Structure, kinked: the largest stress in the statically indeterminate ten-bar cantilever truss."""
    areas, (tip_load, middle_load, side_load) = np.array(inputs[:10]).T, inputs[10:]
    nodes = np.array([(2, 1), (2, 0), (1, 1), (1, 0), (0, 1), (0, 0)], float)
    bars = [(4, 2), (2, 0), (5, 3), (3, 1), (2, 3), (0, 1), (4, 3), (5, 2), (2, 1), (3, 0)]
    elongation, lengths = np.zeros((10, 6, 2)), np.array([np.linalg.norm(nodes[b] - nodes[a]) for a, b in bars])
    for bar, (a, b) in enumerate(bars):
        elongation[bar, b] = (nodes[b] - nodes[a]) / lengths[bar]
        elongation[bar, a] = -elongation[bar, b]
    elongation = elongation[:, :4].reshape(10, 8)
    loads = np.zeros((len(areas), 8, 1))
    loads[:, 3, 0], loads[:, 7, 0], loads[:, 0, 0] = -tip_load, -middle_load, side_load
    stiffness = (elongation.T * (areas / lengths)[:, None]) @ elongation
    return abs(np.linalg.solve(stiffness, loads)[..., 0] @ elongation.T / lengths).max(axis=1)


@simulator(uniform(0.5, 0.8), lognormal(1, 0.08), uniform(0.2, 0.9), uniform(0, 0.02))
def simulate_queue(arrival_rate, service_time, service_log_sd, breakdown_probability):
    """Discrete events, noisy: the mean wait of 400 customers at one server that sometimes breaks down."""
    rng, wait, total = seed_noise(arrival_rate), 0.0, 0.0
    for _ in range(400):
        score, gap, draw = rng.normal(size=(size := len(arrival_rate))), rng.exponential(size=size), rng.random(size)
        service = service_time * np.exp(service_log_sd * (score - service_log_sd / 2))
        wait = np.maximum(wait + service + 4 * (draw < breakdown_probability) - gap / arrival_rate, 0)
        total = total + wait
    return total / 400


@simulator(uniform(0, 1), lognormal(60, 0.4), lognormal(3, 0.3))
def simulate_catalyst(promoter, rate_constant, adsorption):
    """Boundary value problem, with an infinite slope at `promoter` = 0: the uptake of a catalyst slab."""
    node_count = 24
    reaction = promoter**0.4 * rate_constant / node_count**2  # the activity follows a Freundlich isotherm
    concentration, coupling = np.zeros((node_count, len(promoter))), -np.ones(node_count - 1)
    diffusion, surface = np.r_[1, [2] * (node_count - 2), 3][:, None], 2.0 * np.eye(node_count)[:, -1:]
    for _ in range(8):  # Newton's method, which is monotone from 0 for a concave rate
        saturation = 1 / (1 + adsorption * concentration)
        slope = reaction * saturation**2
        right = surface + (slope - reaction * saturation) * concentration
        concentration = solve_tridiagonal(coupling, diffusion + slope, coupling, right)
    return 2 * node_count * (1 - concentration[-1])
