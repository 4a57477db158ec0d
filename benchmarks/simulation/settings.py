"""What is simulated."""

import itertools

from scipy import stats

from benchmarks.simulation.trials import Case, Design
from benchmarks.simulation.worlds import DICE, Failures, Means, Ranks, Rates
from torchfair import AUCGap, DiceGap, DisparateImpact, EqualOpportunityDifference, StatisticalParityDifference

AUC = Case("AUC gap", AUCGap, Ranks(0.8, prevalence=0.2), 0.55)
RATE = Case("TPR gap", EqualOpportunityDifference, Rates(0.8, prevalence=0.2), 0.9)
IMPACT = Case("disparate impact", DisparateImpact, Rates(0.4), 0.49)
MEAN = Case("Dice gap", DiceGap, DICE, 0.12)
_MAIN_DESIGNS = (
    Design(2, "equal", 200),
    Design(2, "95/5", 2000),
    Design(8, "equal", 2000),
    Design(8, "95/5", 2000),
    Design(2, "equal", 2000, images=10),
    Design(8, "equal", 2000, images=10),
)
MAIN_SETTINGS = list(itertools.product((AUC, RATE, IMPACT, MEAN), _MAIN_DESIGNS))

_HARD = (
    Case("AUC 0.95", AUCGap, Ranks(0.95, prevalence=0.1), 0.35),
    Case("AUC 0.65, about 5 tied scores", AUCGap, Ranks(0.65, prevalence=0.5, step=1.0), 0.5),
    Case("rate 0.02", StatisticalParityDifference, Rates(0.02), 0.14),
    Case("disparate impact, rate 0.1", DisparateImpact, Rates(0.1), 0.3),
    Case("Dice, 5% failures", DiceGap, Failures(0.855), 0.2),
    Case("Dice, beta(3, 0.5)", DiceGap, Means(stats.beta(3, 0.5).ppf), 0.17),
)
_DESIGNS = (Design(2, "95/5", 500), Design(4, "equal", 600, 10))

OTHER_SETTINGS = [
    *((case, design) for case in _HARD for design in _DESIGNS),
    # Equal values from unequal distributions, which is the hardest fair model to tell from an unfair one.
    (Case("AUC, small group 2.5 times as spread", AUCGap, Ranks(spread=2.5), 0.55), Design(2, "95/5", 1000)),
    (
        Case("Dice, small group 2.5 times as spread", DiceGap, Means(stats.beta(120, 120).ppf, spread=2.5), 0.08),
        Design(2, "95/5", 200),
    ),
]
