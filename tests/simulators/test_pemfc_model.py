"""The PEMFC equations against what is published for Pukrushpan's model."""

import math

import numpy as np
import pytest

from simulator_bridge.pemfc.integration import STEPS_PER_SAMPLE, integrate
from simulator_bridge.pemfc.load import feed_forward
from simulator_bridge.pemfc.parameters import CELLS, FARADAY, M_O2, OXYGEN_SHARE, R_AIR, Parameters
from simulator_bridge.pemfc.plant import Plant, State
from simulator_bridge.pemfc.quantity import ON_FLOATS
from simulator_bridge.pemfc.sensors import true_signals
from simulator_bridge.pemfc.voltage import cell_voltage

NOMINAL = Parameters()
PLANT = Plant(NOMINAL, ON_FLOATS)

# The eight-state linear model at an oxygen excess ratio of 2, in g, krpm and bar (as in kkodra/PEMFC-LQR).
PUBLISHED = np.array(
    [
        [-6.30908, 0, -10.9544, 0, 83.74458, 0, 0, 24.05866],
        [0, -161.083, 0, 0, 51.52923, 0, -18.0261, 0],
        [-18.7858, 0, -46.3136, 0, 275.6592, 0, 0, 158.3741],
        [0, 0, 0, -17.3506, 193.9373, 0, 0, 0],
        [1.299576, 0, 2.969317, 0.3977, -38.7024, 0.105748, 0, 0],
        [16.64244, 0, 38.02522, 5.066579, -479.384, 0, 0, 0],
        [0, -450.386, 0, 0, 142.2084, 0, -80.9472, 0],
        [2.02257, 0, 4.621237, 0, 0, 0, 0, -51.2108],
    ]
)
PUBLISHED_UNITS = np.array([1e-3, 1e-3, 1e-3, 1000 * math.pi / 30, 1e5, 1e-3, 1e-3, 1e5])
LINEARISED_AT = (191, 155.68)  # A, V
SPEED_ROW = 3


def rates(state, current, voltage):
    return np.array(PLANT.rates(state.tolist(), current, voltage))


def jacobian(state, *inputs):
    nudges = np.diag(state * 1e-6)
    return np.column_stack(
        [
            (rates(state + nudge, *inputs) - rates(state - nudge, *inputs)) / (2 * nudge.sum())
            for nudge in nudges
        ]
    )


def steady_state(*inputs):
    """By Newton's method, so that it owes nothing to the integrator. The cathode's liquid is left out."""
    state = np.array(State())
    for _ in range(60):
        state[:8] -= 0.5 * np.linalg.solve(jacobian(state, *inputs)[:8, :8], rates(state, *inputs)[:8])
    return State(*state)


def excess_ratio(state, current):
    p_ca, _ = PLANT.cathode(state.m_o2, state.m_n2, state.m_water_ca)
    supplied = OXYGEN_SHARE * PLANT.dry_share * NOMINAL.k_sm * (state.p_sm - p_ca)
    return supplied / (M_O2 * CELLS * current / FARADAY / 4)


@pytest.fixture(scope="module")
def linear_model():
    matrix = jacobian(np.array(steady_state(*LINEARISED_AT)), *LINEARISED_AT)[:8, :8]
    matrix = matrix * PUBLISHED_UNITS / PUBLISHED_UNITS[:, None]
    # The published model gives a gram of oxygen half the pressure that the ideal gas law does.
    matrix[:, 0] /= 2
    return matrix


@pytest.mark.parametrize(("density", "volts"), [(0.1, 0.822), (0.5, 0.690), (1.0, 0.583), (1.5, 0.430)])
def test_cell_voltage_follows_the_published_curve(density, volts):
    dry = 2.5e5 - PLANT.p_sat
    assert cell_voltage(NOMINAL, density * 280, dry, 0.1173 * dry, 2.5e5) == pytest.approx(volts, abs=0.002)


def test_nominal_point_gives_40_kw_at_an_excess_ratio_of_2():
    state = steady_state(191, 164)
    stack_voltage = true_signals(NOMINAL, state, np.array(191.0))[1]
    net_power = stack_voltage * 191 - 164 * PLANT.motor_current(164, state.speed)
    assert net_power == pytest.approx(40e3, rel=0.06)
    assert excess_ratio(state, 191) == pytest.approx(2, rel=0.08)
    assert state == pytest.approx(State(), rel=1e-3)


def test_operating_point_of_the_linear_model():
    state = steady_state(*LINEARISED_AT)
    t_sm = state.p_sm * NOMINAL.v_sm / (R_AIR * state.m_sm)
    assert (state.p_sm, state.speed, t_sm) == pytest.approx((2.145e5, 8092, 389), rel=0.01)
    assert excess_ratio(state, 191) == pytest.approx(2, rel=0.002)


def test_linear_model_matches_the_published_matrix(linear_model):
    others = np.arange(8) != SPEED_ROW
    np.testing.assert_allclose(linear_model[others], PUBLISHED[others], rtol=0.025, atol=1e-3)
    # The compressor's efficiency table is not public, and one constant stands in for it.
    np.testing.assert_allclose(linear_model[SPEED_ROW], PUBLISHED[SPEED_ROW], rtol=0.17, atol=1e-3)


def test_eigenvalues_match_the_published_ones(linear_model):
    ours, published = (np.sort(np.linalg.eigvals(matrix)) for matrix in (linear_model, PUBLISHED))
    compressor = np.argmin(abs(published + 18.26))
    np.testing.assert_allclose(np.delete(ours, compressor), np.delete(published, compressor), rtol=0.04)
    assert ours[compressor] == pytest.approx(published[compressor], rel=0.13)


def test_integrator_follows_a_fine_classical_runge_kutta_through_load_steps():
    currents = np.repeat([291.0, 340.0, 240.0], 8)
    state, step, exact = np.array(State()), 0.002, []
    for current in currents:
        inputs = (current, feed_forward(current, ON_FLOATS))
        for _ in range(50):
            k1 = rates(state, *inputs)
            k2 = rates(state + step / 2 * k1, *inputs)
            k3 = rates(state + step / 2 * k2, *inputs)
            k4 = rates(state + step * k3, *inputs)
            state = state + step / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        exact.append(state)
    ours = integrate(
        np.array(State())[:, None],
        np.tile(np.array(NOMINAL)[:, None], (len(currents), 1, 1)),
        np.tile(currents[:, None, None], (1, STEPS_PER_SAMPLE, 1)),
    )
    np.testing.assert_allclose(ours[1:, :, 0], exact, rtol=1e-3)
