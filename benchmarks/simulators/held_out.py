"""The simulators for final figures. Tune on none of them, or the figures mean nothing."""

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
    lognormal(0.9, 0.3),
    uniform(0.6, 0.95),
    lognormal(35, 0.2),
    lognormal(60, 0.25),
    lognormal(6, 0.3),
    lognormal(22, 0.25),
    lognormal(5, 0.3),
    lognormal(1, 0.3),
)
def simulate_drug(absorption, availability, central_volume, tissue_volume, exchange, max_rate, half_rate_level, renal):
    """ODE: the trough concentration after three doses, with two compartments and saturable elimination."""

    def derivative(_, gut, central, tissue):
        level = central / central_volume
        transfer = exchange * (level - tissue / tissue_volume)
        elimination = (max_rate / (half_rate_level + level) + renal) * level
        return -absorption * gut, absorption * gut - transfer - elimination, transfer

    state = np.zeros((3, len(absorption)))
    for _ in range(3):
        state[0] += 400 * availability
        state = get_final_state(integrate_ode(derivative, state, 12, 30))
    return state[1] / central_volume


@simulator(
    normal(70, 3),
    uniform(0.15, 0.35),
    lognormal(0.25, 0.1),
    uniform(0.1, 0.25),
    normal(0, 4),
    normal(1.2, 0.04),
    uniform(0.1, 0.3),
)
def simulate_golf_ball(speed, angle, drag, lift, wind, air_density, wind_shear):
    """ODE: the carry of a spinning ball in a sheared wind."""

    def derivative(time, _, height, forward, upward):
        relative = forward - wind * (np.maximum(height, 0) / 10 + 0.1) ** wind_shear
        scale, spin = 0.0156 * air_density * np.hypot(relative, upward), lift * np.exp(-time / 25)
        horizontal, vertical = -drag * relative - spin * upward, spin * relative - drag * upward
        return forward, upward, scale * horizontal, scale * vertical - 9.81

    initial = 0, 0, speed * np.cos(angle), speed * np.sin(angle)
    distances, heights = np.array([state[:2] for state in integrate_ode(derivative, initial, 14, 70)]).swapaxes(0, 1)
    index, fraction = np.divmod(find_crossing_step(-heights, 0), 1)
    before, after = (np.take_along_axis(distances, index.astype(int)[None] + offset, 0)[0] for offset in (0, 1))
    return before + fraction * (after - before)


@simulator(
    normal(1, 0.05), lognormal(40, 0.1), lognormal(1, 0.1), uniform(0.02, 0.1), gumbel(0.9, 0.15), uniform(0.3, 0.9)
)
def simulate_blast_wall(mass, stiffness, yield_force, damping_ratio, peak_load, duration):
    """ODE, kinked and skewed: the largest deflection of an elastic-plastic wall under a triangular pulse."""
    position, velocity, force, peak, step = 0.0, 0.0, 0.0, 0.0, 0.005
    damping = 2 * damping_ratio * np.sqrt(stiffness * mass)
    for index in range(300):
        load = peak_load * np.maximum(1 - index * step / duration, 0)
        velocity = velocity + step * (load - damping * velocity - force) / mass
        position = position + step * velocity
        force = np.clip(force + stiffness * step * velocity, -yield_force, yield_force)
        peak = np.maximum(peak, position)
    return peak


@simulator(*[normal(0, 1)] * 30)
def simulate_porous_block(*scores):
    """PDE: the flow through a square with a lognormal permeability field, by finite volumes."""
    side = 7
    centers = (np.indices((side, side)).reshape(2, -1).T + 0.5) / side
    permeability = np.exp(0.8 * expand_field(centers, (0.5, 0.3), scores)).T
    cells, matrix = np.arange(side**2).reshape(side, side), np.zeros((len(permeability), side**2, side**2))
    for first, second in ((cells[:-1].ravel(), cells[1:].ravel()), (cells[:, :-1].ravel(), cells[:, 1:].ravel())):
        harmonic_mean = 2 / (1 / permeability[:, first] + 1 / permeability[:, second])
        matrix[:, first, second] = matrix[:, second, first] = -harmonic_mean
    inlet, outlet = (2 * permeability * np.isin(cells.ravel(), face) for face in (cells[0], cells[-1]))
    matrix[:, cells.ravel(), cells.ravel()] = inlet + outlet - matrix.sum(axis=2)
    return (outlet * np.linalg.solve(matrix, inlet[..., None])[..., 0]).sum(axis=1)


@simulator(
    lognormal(0.12, 0.25),
    uniform(0.2, 0.35),
    lognormal(6, 0.4),
    lognormal(0.3, 0.4),
    lognormal(8e-4, 0.5),
    lognormal(50, 0.3),
    lognormal(150, 0.3),
)
def simulate_contaminant(flux, porosity, dispersivity, sorption, decay, source, release_days):
    """PDE, skewed: the peak concentration at a well, with advection, dispersion, sorption and decay."""
    node_count, width, step = 20, 5.0, 25.0
    advection = flux / (porosity + 1.6 * sorption) * step / width
    dispersion = advection * dispersivity / width
    concentration, peak = np.zeros((node_count, len(flux))), 0.0
    lower, upper = (np.broadcast_to(-term, concentration[1:].shape) for term in (advection + dispersion, dispersion))
    diagonal = 1 + decay * step + advection + dispersion * np.r_[1, [2] * (node_count - 2), 1][:, None]
    for index in range(60):
        concentration[0] += advection * source * np.exp(-index * step / release_days)
        concentration = solve_tridiagonal(lower, diagonal, upper, concentration)
        peak = np.maximum(peak, concentration[12])
    return peak


@simulator(lognormal(2e-3, 0.15), gumbel(1, 0.15), gumbel(1, 0.15), *[normal(0, 1)] * 12)
def simulate_foundation(bending_stiffness, left_load, right_load, *scores):
    """PDE, kinked: the largest settlement of a free beam on a random elastic soil, under two columns."""
    node_count = 21
    soil = np.exp(0.4 * expand_field(np.linspace(0, 1, node_count)[:, None], 0.25, scores)).T
    curvature = np.diff(np.eye(node_count), 2, axis=0) * (node_count - 1) ** 2
    matrix = bending_stiffness[:, None, None] * (curvature.T @ curvature) + soil[:, :, None] * np.eye(node_count)
    loads = np.zeros((len(soil), node_count, 1))
    loads[:, 4, 0], loads[:, 15, 0] = left_load, right_load
    return np.linalg.solve(matrix, loads)[..., 0].max(axis=1)


@simulator(
    *[normal(1, 0.03)] * 4,
    lognormal(150, 0.35),
    lognormal(1e-14, 0.5),
    uniform(260, 350),
    normal(9, 0.3),
    uniform(50, 120),
)
def simulate_amplifier(upper, lower, collector, emitter, beta, saturation_current, kelvin, supply, early_voltage):
    """Circuit: the voltage gain of a common-emitter stage, about its solved operating point."""
    upper, lower, collector, emitter = 68e3 * upper, 12e3 * lower, 4.7e3 * collector, 680 * emitter
    thermal, base_resistance = 8.617e-5 * kelvin, upper * lower / (upper + lower)
    log_saturation = np.log(saturation_current * (kelvin / 300) ** 3) + 1.12 * (kelvin / 300 - 1) / thermal
    resistance, log_current = base_resistance / beta + emitter * (1 + 1 / beta), np.log(2e-3)
    for _ in range(12):  # Newton's method on the base loop
        drop = resistance * np.exp(log_current)
        residual = thermal * (log_current - log_saturation) + drop - supply * lower / (upper + lower)
        log_current = log_current - residual / (thermal + drop)
    current = np.exp(log_current)
    input_resistance = 1 / (1 / base_resistance + current / (beta * thermal))
    output_resistance = 1 / (1 / collector + 1 / 10e3 + current / (early_voltage + supply - current * collector))
    return current / thermal * output_resistance * input_resistance / (input_resistance + 600)


@simulator(lognormal(3, 0.2), uniform(0.35, 0.65), *[lognormal(1, 0.25)] * 14)
def simulate_interconnect(drive_current, switching_threshold, *segments):
    """Circuit: the delay of a seven-segment RC line behind a driver whose current saturates."""
    conductances, capacitances = 20 / np.array(segments[:7]), np.array(segments[7:])
    voltages, history, step = np.zeros_like(capacitances), [-switching_threshold], 0.1
    conductances = np.vstack([conductances, 0 * drive_current])
    series = conductances[0].copy()
    while np.min(history[-1]) < 0:
        conductances[0] = 1 / (1 / series + np.hypot(1 - voltages[0], 0.3) / drive_current)
        right, coupling = capacitances * voltages / step, -conductances[1:-1]
        right[0] += conductances[0]
        diagonal = capacitances / step + conductances[:-1] + conductances[1:]
        voltages = solve_tridiagonal(coupling, diagonal, coupling, right)
        history.append(voltages[-1] - switching_threshold)
    return step * find_crossing_step(history, 0)


@simulator(
    lognormal(0.8, 0.2),
    lognormal(0.15, 0.25),
    normal(6000, 300),
    normal(8000, 400),
    normal(45, 5),
    lognormal(2.5, 0.2),
    uniform(325, 340),
    normal(330, 2),
    uniform(2, 3),
)
def simulate_reactor(first_rate, second_rate, first_energy, second_energy, heating, cooling, jacket, initial, hours):
    """Kinetics: the yield of the intermediate of two exothermic reactions in a cooled batch reactor."""

    def derivative(_, reactant, product, kelvin):
        first = first_rate * np.exp(first_energy * (1 / 330 - 1 / kelvin)) * reactant**2
        second = second_rate * np.exp(second_energy * (1 / 330 - 1 / kelvin)) * product
        return -first, first - second, heating * (first + second / 2) - cooling * (kelvin - jacket)

    return get_final_state(integrate_ode(derivative, (1, 0, initial), hours, 80))[1]


@simulator(normal(0.06, 0.01), uniform(0.1, 0.18), normal(0.025, 0.008), uniform(0.035, 0.05), *[normal(0, 1)] * 20)
def simulate_pension(drift, volatility, inflation, withdrawal_rate, *shocks):
    """Cash flow, kinked and skewed: a fund's real value after 20 years, with withdrawals that are cut in bad years."""
    fund = 1.0
    for year, shock in enumerate(shocks):
        equity_share = 0.7 - 0.02 * year
        growth = equity_share * np.exp(drift + volatility * shock) + (1 - equity_share) * 1.03
        fund = (fund - np.clip(withdrawal_rate, 0.03 * fund, 0.08 * fund)) * growth / (1 + inflation)
    return fund


@simulator(lognormal(10, 0.15), uniform(20, 45), uniform(40, 80), lognormal(6, 0.3), uniform(0.3, 0.6))
def simulate_inventory(mean_demand, reorder_level, order_size, shortage_cost, delivery_probability):
    """Discrete events, noisy: the daily cost of a reorder policy over 150 days, with random demand and lead times."""
    rng, stock, on_order, cost = seed_noise(mean_demand), order_size, 0.0, 0.0
    for _ in range(150):
        delivered = on_order * (rng.random(len(stock)) < delivery_probability)
        stock = stock + delivered - mean_demand * rng.gamma(4, 1 / 4, len(stock))
        shortage, stock = np.maximum(-stock, 0), np.maximum(stock, 0)
        orders = stock + on_order - delivered < reorder_level
        on_order = on_order - delivered + orders * order_size
        cost = cost + 0.2 * stock + shortage_cost * shortage + 30 * orders
    return cost / 150


@simulator(uniform(0, 0.4), lognormal(0.6, 0.5), lognormal(15, 0.3), uniform(1, 4))
def simulate_infiltration(moisture_deficit, conductivity, suction, hours):
    """Implicit equation, with an infinite slope at `moisture_deficit` = 0: Green and Ampt's infiltrated depth."""
    storage, gravity_depth = moisture_deficit * suction + 1e-300, conductivity * hours
    depth = gravity_depth + np.sqrt(2 * storage * gravity_depth)
    for _ in range(8):  # Newton's method
        depth = depth - (depth - storage * np.log1p(depth / storage) - gravity_depth) * (1 + storage / depth)
    return depth
