"""Who is in which arm, and whether arms differ."""

from collections.abc import Mapping, Sequence
from hashlib import blake2b
from math import sqrt
from statistics import NormalDist, fmean, variance

from msgspec import Struct

from feedloom.model.ranking import Arm, Plan

FALSE_ALARMS = 0.05
FEWEST_USERS = 10  # below this an interval would promise more than it can keep


class Estimate(Struct, frozen=True):
    value: float
    margin: float | None  # half the width of the confidence interval

    @property
    def differs_from_zero(self) -> bool:
        return self.margin is not None and abs(self.value) > self.margin


class ArmResult(Struct, frozen=True):
    arm: str
    users: int
    engagement: Estimate
    difference: Estimate | None  # from the first arm


def arm_for(plan: Plan, user: int) -> Arm:
    """The same on every server and in every release. Each experiment's name deals the users afresh."""
    point = int.from_bytes(blake2b(f"{plan.experiment}:{user}".encode(), digest_size=6).digest()) / (1 << 48)
    for arm in plan.arms:
        if (point := point - arm.share) < 0:
            return arm
    return plan.usual


def compare(rates: Mapping[str, Sequence[float]]) -> list[ArmResult]:
    """From one rate for each user, since users are what is dealt out and one user's pages are much alike.

    The differences share `FALSE_ALARMS` among them (Bonferroni), so more arms bring no more false findings.
    """
    results: list[ArmResult] = []
    control = next(iter(rates.values()), ())
    for arm, own in rates.items():
        difference = None
        if results:
            difference = Estimate(fmean(own) - fmean(control), _margin([own, control], FALSE_ALARMS / (len(rates) - 1)))
        results.append(ArmResult(arm, len(own), Estimate(fmean(own), _margin([own], FALSE_ALARMS)), difference))
    return results


def _margin(samples: Sequence[Sequence[float]], alpha: float) -> float | None:
    """Student's interval for one sample and Welch's for two."""
    if min(map(len, samples)) < FEWEST_USERS:
        return None
    errors = [(variance(sample) / len(sample), len(sample) - 1) for sample in samples]
    if not (total := sum(error for error, _ in errors)):
        return 0.0
    freedom = total**2 / sum(error**2 / degrees for error, degrees in errors)
    z = NormalDist().inv_cdf(1 - alpha / 2)
    # The t quantile as a series in the normal one, since SciPy comes only with the train extra.
    return sqrt(total) * (z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2))
