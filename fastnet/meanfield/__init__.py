"""The mean-field theory of a wide network at its start, for any activation z -> (a, slope)."""

from fastnet.meanfield.batch import Profile, Wiring, batch_profile
from fastnet.meanfield.fixed_points import CriticalPoint, Phase, critical_point, phase

__all__ = [
    "CriticalPoint",
    "Phase",
    "Profile",
    "Wiring",
    "batch_profile",
    "critical_point",
    "phase",
]
