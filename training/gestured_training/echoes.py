"""Simulated A-mode echoes of a forearm that counts from 0 to 9. It is not anatomy: it exists to
exercise the ultrasound path, and accuracy on it says nothing about real arms."""

import csv
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gestured.cards import InputSpec
from gestured.inputs.ultrasound import ATTENUATION, SOUND_CM_PER_US

# Each digit passes through two hand shapes, given as the bent fingers from the thumb. Digits 2 to 9
# come in pairs that use the same shapes and differ only in their order.
DIGITS = (
    ("11111", "11111"),
    ("10111", "10111"),
    ("10011", "00111"),
    ("00111", "10011"),
    ("10000", "11000"),
    ("11000", "10000"),
    ("01110", "00011"),
    ("00011", "01110"),
    ("00100", "11110"),
    ("11110", "00100"),
)
BOUNDARIES, SCATTERERS = 7, 50


def simulate(digit: int, person: int, take: int, spec: InputSpec) -> NDArray[np.int16]:
    """One recording: frames x channels x samples."""
    probe = spec.probe
    assert probe is not None
    anatomy, body, chance = (
        np.random.default_rng(s) for s in ([0], [1, person], [2, person, digit, take])
    )
    deepest = spec.width / probe.sampling_mhz * SOUND_CM_PER_US / 2
    shape = spec.height, BOUNDARIES

    # Muscle boundaries lie about alike in everyone, and each finger moves some of them.
    resting = (np.linspace(0.15, 0.85, BOUNDARIES) + anatomy.normal(0, 0.02, shape)) * deepest
    resting += body.normal(0, 0.025, shape) + chance.normal(0, 0.01, (spec.height, 1))
    pulls = anatomy.normal(0, 0.1, (5, *shape)) * body.uniform(0.8, 1.2, (5, *shape))
    moments = np.array([0, 0.2, 0.4, 0.6, 0.8, 1]) + np.pad(chance.uniform(-0.06, 0.06, 4), 1)
    first, second = (np.array(list(fingers), float) for fingers in DIGITS[digit])
    keys = np.array([0 * first, first, first, second, second, 0 * first]) * chance.uniform(
        0.85, 1.1
    )
    bends = [np.interp(np.linspace(0, 1, spec.frames), moments, finger) for finger in keys.T]
    boundaries = resting + np.einsum("ft,fcb->tcb", bends, pulls)

    scatterers = body.uniform(0, deepest, (spec.height, SCATTERERS)) + np.zeros((spec.frames, 1, 1))
    depths = np.concatenate([boundaries, scatterers], axis=2)
    strengths = np.hstack([body.uniform(0.5, 1, shape), body.normal(0, 0.02, scatterers.shape[1:])])
    strengths = strengths * np.exp(-ATTENUATION * probe.centre_mhz * depths)

    spikes = np.zeros((spec.frames, spec.height, spec.width))
    frame, channel = np.arange(spec.frames)[:, None, None], np.arange(spec.height)[:, None]
    places = np.clip(depths / deepest * spec.width, 0, spec.width - 1).astype(int)
    np.add.at(spikes, (frame, channel, places), strengths)
    mhz = np.fft.rfftfreq(spec.width, 1 / probe.sampling_mhz)
    pulse = 0.5 ** (((mhz - probe.centre_mhz) / (probe.bandwidth_mhz / 6)) ** 2)
    echoes = np.fft.irfft(np.fft.rfft(spikes) * pulse, spec.width)
    echoes = echoes / np.abs(echoes).max() + chance.normal(0, 0.004, echoes.shape)
    return np.asarray(echoes * 2000, np.int16)


def write_recordings(out: Path, spec: InputSpec, people: int, takes: int) -> Path:
    """Write every digit for every person, and return their label sheet."""
    out.mkdir(parents=True, exist_ok=True)
    with (sheet := out / "clips.csv").open("x", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "label", "person"])
        for person, digit, take in np.ndindex(people, len(DIGITS), takes):
            name = f"person{person}_digit{digit}_{take}.npy"
            np.save(out / name, simulate(digit, person, take, spec))
            writer.writerow([name, digit, person])
    return sheet
