"""Air-sea fluxes as a graph, from the NCAR bulk formulae (Large and Yeager, 2004 and 2009).

The floors and the air's properties are AeroBulk's. Temperatures are in °C, and fluxes are positive into the sea.
"""

import math
from collections.abc import Mapping

from oceancast.importing.expression import Value

NAMES = ("net_longwave", "sensible_heat", "latent_heat", "eastward_stress", "northward_stress", "evaporation")
SEA = ("thetao", "uo", "vo")
AIR = ("tas", "tdps", "uas", "vas", "psl", "rlds")

ITERATIONS = 4
AIR_HEIGHT, WIND_HEIGHT = 2.0, 10.0
KELVIN = 273.15
KARMAN = 0.4
GRAVITY = 9.8
STEFAN_BOLTZMANN = 5.67e-8
DRY_AIR, VAPOUR = 287.05, 461.495
VIRTUAL = VAPOUR / DRY_AIR - 1
LAPSE_RATE = GRAVITY / 1005
LEAST_COEFFICIENT = 1e-4


def bulk_fluxes(fields: Mapping[str, Value]) -> list[Value]:
    """Those of `NAMES`, from the top level of `SEA` and from `AIR`."""
    sst, pressure = fields["thetao"], fields["psl"]
    east, north = fields["uas"] - fields["uo"], fields["vas"] - fields["vo"]
    wind = ((east * east + north * north) ** 0.5).at_least(0.5)
    # Salt lowers the vapour pressure by 2%.
    saturated = 0.98 * _humidity(_goff_pressure(sst), pressure)
    low_theta = fields["tas"] + LAPSE_RATE * AIR_HEIGHT
    low_humidity = _humidity(_bolton_pressure(fields["tdps"]), pressure)

    theta, humidity = low_theta, low_humidity
    drag, heat, moisture = _neutral(wind, _virtual(theta, humidity) - _virtual(sst, saturated))
    for _ in range(ITERATIONS):
        root = drag**0.5
        theta_scale, humidity_scale = heat / root * (theta - sst), moisture / root * (humidity - saturated)
        buoyancy = theta_scale * (1 + VIRTUAL * humidity) + VIRTUAL * (theta + KELVIN) * humidity_scale
        inverse_length = GRAVITY * KARMAN * buoyancy / (drag * wind * wind * _virtual(theta, humidity))
        stability = (WIND_HEIGHT * inverse_length).apply("Clip", -10, 10)
        psi_momentum, psi_heat = _psi_momentum(stability), _psi_heat(stability)

        low_psi_heat = _psi_heat((AIR_HEIGHT * inverse_length).apply("Clip", -10, 10))
        shift = (math.log(AIR_HEIGHT / WIND_HEIGHT) + psi_heat - low_psi_heat) / KARMAN
        theta, humidity = low_theta - theta_scale * shift, (low_humidity - humidity_scale * shift).at_least(0)

        neutral_wind = (wind * (1 + root * psi_momentum / KARMAN)).at_least(0.25)
        neutral_drag, *neutral_scalars = _neutral(neutral_wind, stability)
        neutral_root = neutral_drag**0.5
        drag = (neutral_drag / (1 - neutral_root * psi_momentum / KARMAN) ** 2).at_least(LEAST_COEFFICIENT)
        heat, moisture = (
            (neutral * drag**0.5 / (neutral_root - neutral * psi_heat / KARMAN)).at_least(LEAST_COEFFICIENT)
            for neutral in neutral_scalars
        )

    gas = DRY_AIR * _virtual(theta - LAPSE_RATE * WIND_HEIGHT, humidity)
    density = pressure / gas * (1 - GRAVITY * WIND_HEIGHT / gas)
    flow = density.at_least(1) * wind
    evaporation = flow * moisture * (humidity - saturated)
    return [
        fields["rlds"] - STEFAN_BOLTZMANN * (sst + KELVIN) ** 4,
        flow * heat * (theta - sst) * (1005 + 1860 * humidity),
        evaporation * (2.501e6 - 2370 * sst),
        flow * drag * east,
        flow * drag * north,
        evaporation,
    ]


def _neutral(wind: Value, stability: Value) -> tuple[Value, Value, Value]:
    """The coefficients of drag, heat and moisture at 10 m. Only the sign of `stability` counts."""
    drag = 1e-3 * (wind < 33).choose(2.7 / wind + 0.142 + wind / 13.09 - 3.14807e-10 * wind**6, 2.34)
    root = drag**0.5
    return drag, root * (stability < 0).choose(32.7e-3, 18e-3), root * 34.6e-3


def _psi_momentum(stability: Value) -> Value:
    x = (1 - 16 * stability).at_least(1) ** 0.25
    unstable = ((1 + x) ** 2 * (1 + x * x) / 8).apply("Log") - 2 * _arctangent(x) + math.pi / 2
    return (stability < 0).choose(unstable, -5 * stability)


def _arctangent(x: Value) -> Value:
    """Of 1 or more, to single precision, by Newton's method: CUDA has no kernel for Atan."""
    angle = math.pi / 2 * x / (1 + x)
    for _ in range(2):
        sin, cos = angle.apply("Sin"), angle.apply("Cos")
        angle = angle - (sin - x * cos) / (cos + x * sin)
    return angle


def _psi_heat(stability: Value) -> Value:
    unstable = 2 * ((1 + (1 - 16 * stability).at_least(1) ** 0.5) / 2).apply("Log")
    return (stability < 0).choose(unstable, -5 * stability)


def _virtual(temperature: Value, humidity: Value) -> Value:
    """In kelvin."""
    return (temperature + KELVIN) * (1 + VIRTUAL * humidity)


def _humidity(vapour_pressure: Value, pressure: Value) -> Value:
    ratio = DRY_AIR / VAPOUR
    return ratio * vapour_pressure / (pressure - (1 - ratio) * vapour_pressure)


def _bolton_pressure(dew_point: Value) -> Value:
    """The vapour pressure that WenHai's code, through MetPy, takes for the air."""
    return 611.2 * (17.67 * dew_point / (dew_point + 243.5)).apply("Exp")


def _goff_pressure(temperature: Value) -> Value:
    """The saturation vapour pressure that AeroBulk takes for the sea."""
    ratio = 1 + temperature / KELVIN
    return 100 * _ten_to(
        10.79574 * (1 - 1 / ratio)
        - 5.028 / math.log(10) * ratio.apply("Log")
        + 1.50475e-4 * (1 - _ten_to(-8.2969 * (ratio - 1)))
        + 0.42873e-3 * (_ten_to(4.76955 * (1 - 1 / ratio)) - 1)
        + 0.78614
    )


def _ten_to(power: Value) -> Value:
    return (math.log(10) * power).apply("Exp")
