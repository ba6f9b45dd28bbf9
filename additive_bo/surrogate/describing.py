"""Fitting a model that is to describe all the results, and not to find the lowest.

An optimiser's points crowd round the optimum. The likelihood then favours whatever is sharpest
there, and a warp that suits those points may be far out everywhere else. So here the structures
are compared by their errors on held-out recipes, in the user's units.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from additive_bo.fitting.multistart import forget_fit, has_constant_outputs
from additive_bo.fitting.validation import conditioned, without_refitting
from additive_bo.models.gpr import GPR
from additive_bo.surrogate import structures
from additive_bo.surrogate.contest import AsBuilt, Contender, Contest

# The fullest structure without a warp is seldom far out, and held-out errors from a few recipes
# are noisy. So another must have a squared error that is this many times lower.
_HANDICAP = 4.0


def fit_to_describe(model: GPR, rng: np.random.Generator) -> None:
    """Fit a model from scratch. The default kernel also chooses its structure."""
    forget_fit(model, rng)
    if has_constant_outputs(model):
        return
    contenders = _contenders(model)
    contest = Contest(model, [contender for contender, _ in contenders])
    contest.refit(rng)
    if len(contest.fits) < 2:
        return
    errors = {}
    for contender, handicap in contenders:
        fit = contest.fits[contender.name]
        fit.parameters.write(fit.vector)
        score, _ = without_refitting(conditioned(model), model.inputs)
        errors[contender.name] = handicap * (1 - score)
    chosen = contest.fits[min(errors, key=errors.__getitem__)]
    chosen.parameters.write(chosen.vector)


def has_structures(model: object) -> bool:
    """Whether it is an exact model with the default kernel."""
    return isinstance(model, GPR) and hasattr(model.kernel, "by_kind")


def _contenders(model: GPR) -> Sequence[tuple[Contender, float]]:
    """Each with the factor on its squared error."""
    if not has_structures(model):
        return [(AsBuilt(), 1.0)]
    listed = structures.STRUCTURES
    fullest = max(listed, key=lambda structure: len(structure.summands))
    straight = [
        (replace(s, name=f"{s.name}, unwarped", warp=False), 1.0 if s is fullest else _HANDICAP)
        for s in listed
    ]
    return [*straight, *((s, _HANDICAP) for s in listed if s.warp and model.is_warped)]
