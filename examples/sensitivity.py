"""Which inputs set the flow of water through a borehole? Eighty runs of the simulator tell."""

import os

# Keep TensorFlow's start-up messages out of the output. This must come before it is imported.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import numpy as np
from scipy.stats import qmc
from trieste.space import Box

import additive_bo as abo

# The borehole function of Harper and Gupta (1983).
BOUNDS = {
    "borehole radius": (0.05, 0.15),
    "radius of influence": (100, 50_000),
    "upper transmissivity": (63_070, 115_600),
    "upper head": (990, 1110),
    "lower transmissivity": (63.1, 116),
    "lower head": (700, 820),
    "borehole length": (1120, 1680),
    "conductivity": (9855, 12_045),
}
lower, upper = np.array(list(BOUNDS.values())).T
X = qmc.scale(qmc.LatinHypercube(8, rng=0).random(80), lower, upper)
rw, r, tu, hu, tl, hl, length, kw = X.T
flow = (
    2 * np.pi * tu * (hu - hl) / (np.log(r / rw) * (1 + tu / tl) + 2 * length * tu / (rw**2 * kw))
)

model = abo.build_gpr((X, flow), Box(list(lower), list(upper)), "orthogonal", max_order=3)
abo.fit(model, seed=0)
report = abo.explain(model, list(BOUNDS))
print(report)

report.plot().figure.savefig("importances.png")
abo.plots.effects(report)[0].figure.savefig("effects.png")
abo.plots.pairs(report).figure.savefig("pairs.png")
