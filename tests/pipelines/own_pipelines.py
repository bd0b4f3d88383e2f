"""Pipelines that misbehave on demand."""

import ctypes
import os
import signal
import sys
import time
from pathlib import Path

import numpy as np

import sirenscale as ss


def gaussian(H0, mean=70, width=5):
    return -0.5 * ((H0 - mean) / width) ** 2


class Faulty(ss.Pipeline):
    """`faults` takes a mock's seed to what goes wrong with it. Each step is logged in `folder`."""

    def __init__(self, folder, faults):
        self.folder, self.faults = Path(folder), faults

    def log(self, step):
        with (self.folder / "log").open("a") as file:
            file.write(f"{step} {os.getpid()}\n")

    def prepare(self, mock):
        assert not len(mock.events["dl"])
        self.log("prepare")
        self.galaxies = mock.galaxies["z"].sum()

    def log_likelihood(self, mock, H0):
        self.log("call")
        assert self.galaxies == mock.galaxies["z"].sum()
        return getattr(self, self.faults.get(str(mock.seed), "works"))(mock, H0)

    def works(self, mock, H0):
        return gaussian(H0, 60 + mock.events["dl"][0] / 100)

    def waits(self, mock, H0):
        self.log("waiting")
        while (self.folder / "wait").exists():
            time.sleep(0.02)
        return self.works(mock, H0)

    def raises(self, mock, H0):
        return 1 / 0

    def exits(self, mock, H0):
        sys.exit("no licence")

    def quits(self, mock, H0):
        os._exit(3)

    def hangs(self, mock, H0):
        ctypes.PyDLL(None).sleep(1000)  # in compiled code, which holds the interpreter's lock

    def is_killed(self, mock, H0):
        os.kill(os.getpid(), signal.SIGKILL)

    def crashes(self, mock, H0):
        ctypes.string_at(0)

    def gives_nan(self, mock, H0):
        return np.where(H0 > 100, np.nan, gaussian(H0))

    def gives_too_few(self, mock, H0):
        return gaussian(H0)[1:]

    def gives_a_spike(self, mock, H0):
        return gaussian(H0, width=0.05)

    def edits_the_galaxies(self, mock, H0):
        mock.galaxies["z"][:] = 0


class Slow(ss.Pipeline):
    def __init__(self, seconds):
        self.seconds = seconds

    def log_likelihood(self, mock, H0):
        time.sleep(self.seconds)
        return gaussian(H0)


class Unfinished(ss.Pipeline):
    pass


class SameAsOurs(ss.Pipeline):
    """SirenScale's likelihood of an observing run, from the mock alone."""

    def log_likelihood(self, mock, H0):
        z, weight, ra, dec = (mock.galaxies[name] for name in ("z", "weight", "ra", "dec"))
        return ss.log_likelihood(
            mock.events, H0, z, weight, ra=ra, dec=dec, detector="O5", threshold=mock.threshold
        )
