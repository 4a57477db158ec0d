"""The methods of a survival report in a paper's words, by each statistic's `method`."""

from torchfair._stats.methods import Method

METHODS = {
    "concordance": Method(
        "The C-index is that of Uno et al. (2011), up to the horizon, with each group's own Kaplan-Meier estimate of "
        "censoring, whose uncertainty the variances include. The reference for a group was the mean of the other "
        "groups' C-indices, weighted by their effective numbers of events.",
        (
            "Uno H, Cai T, Pencina MJ, D'Agostino RB, Wei LJ. On the C-statistics for evaluating overall adequacy of "
            "risk prediction procedures with censored survival data. Statistics in Medicine 2011;30:1105-1117.",
        ),
    ),
    "auc at a horizon": Method(
        "The AUC compared those with an event by the horizon with those still free of it, weighted by the inverse "
        "probability of censoring in their group (Uno et al. 2007).",
        (
            "Uno H, Cai T, Tian L, Wei LJ. Evaluating prediction rules for t-year survivors with censored regression "
            "models. Journal of the American Statistical Association 2007;102:527-537.",
        ),
    ),
    "observed events": Method("The risk observed by the horizon was each group's Kaplan-Meier estimate."),
}
