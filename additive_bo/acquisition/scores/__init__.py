"""The scores, one to a file. The search maximises their sum, so each is on a log scale.

To add one, write a module with a `score` function like these, and list it in `SCORES`.
"""

from additive_bo.acquisition.scores import feasibility, hypervolume, improvement
from additive_bo.acquisition.situation import Score

SCORES: list[Score] = [feasibility.score, improvement.score, hypervolume.score]
