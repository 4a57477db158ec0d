"""The methods of this package in a paper's words."""

from typing import NamedTuple


class Method(NamedTuple):
    text: str
    references: tuple[str, ...] = ()


SHARED_METHODS = {
    "variance": Method("Variances were estimated from each sample's influence on the statistic."),
    "auc": Method(
        "For the AUC this is the method of DeLong et al. (1988), and the reference for a group was the mean of the "
        "other groups' AUCs, weighted by their cases.",
        (
            "DeLong ER, DeLong DM, Clarke-Pearson DL. Comparing the areas under two or more correlated receiver "
            "operating characteristic curves: a nonparametric approach. Biometrics 1988;44:837-845.",
        ),
    ),
    "patients": Method(
        "Samples of one subject were treated as a cluster by summing their influences, as Obuchowski (1997) did for "
        "ROC curves. The small-sample correction and degrees of freedom are our adaptation of those of Bell and "
        "McCaffrey (2002).",
        (
            "Obuchowski NA. Nonparametric analysis of clustered ROC curve data. Biometrics 1997;53:567-578.",
            "Bell RM, McCaffrey DF. Bias reduction in standard errors for linear regression with multi-stage samples. "
            "Survey Methodology 2002;28:169-181.",
        ),
    ),
    "resampling": Method(
        "Statistics with no influence function were bootstrapped by subject (Efron 1979).",
        ("Efron B. Bootstrap methods: another look at the jackknife. Annals of Statistics 1979;7:1-26.",),
    ),
    "groups": Method(
        "Each group's confidence interval is the Clopper-Pearson interval at its effective sample size (Korn and "
        "Graubard 1998). Two adjustments are torchfair's own, and were checked by simulation: continuous measures were "
        "placed on their observed range, and in small groups a variance below the pooled one was moderated towards it.",
        (
            "Korn EL, Graubard BI. Confidence intervals for proportions with small expected number of positive counts "
            "estimated from survey data. Survey Methodology 1998;24:193-201.",
        ),
    ),
    "contrasts": Method(
        "Intervals for differences combine the two sides' Jeffreys limits (Brown et al. 2001) by propagating "
        "imprecision (Newcombe 2011), which we adapted to estimated variances and to subjects on both sides. Two-sided "
        "p-values were obtained by inverting these intervals.",
        (
            "Brown LD, Cai TT, DasGupta A. Interval estimation for a binomial proportion. Statistical Science "
            "2001;16:101-133.",
            "Newcombe RG. Propagating imprecision: combining confidence intervals from independent sources. "
            "Communications in Statistics - Theory and Methods 2011;40:3154-3180.",
        ),
    ),
    "multiplicity": Method(
        "P-values were adjusted for all comparisons by Holm's step-down procedure (Holm 1979) with Šidák's correction "
        "(Šidák 1967), with comparisons that mirror each other counted once.",
        (
            "Holm S. A simple sequentially rejective multiple test procedure. Scandinavian Journal of Statistics "
            "1979;6:65-70.",
            "Šidák Z. Rectangular confidence regions for the means of multivariate normal distributions. Journal of "
            "the American Statistical Association 1967;62:626-633.",
        ),
    ),
    "adjust_for": Method(
        "Adjusted differences were directly standardised to both sides' joint mix of strata. By our own rule, a number "
        "was divided into about √n quantile strata, where n is twice the number of subjects on the smaller side, or "
        "into fewer where several numbers would otherwise leave under 4 subjects a stratum.",
    ),
    "adjusted auc": Method(
        "The adjusted AUC is the mean of the strata's AUCs, weighted by their cases (Janes and Pepe 2009).",
        (
            "Janes H, Pepe MS. Adjusting for covariate effects on classification accuracy using the "
            "covariate-adjusted receiver operating characteristic curve. Biometrika 2009;96:371-382.",
        ),
    ),
    "calibration": Method(
        "Calibration was assessed in each group by the ratio of observed to expected cases, and by logistic regression "
        "of the label on the logit (Cox 1958): the intercept with the slope held at 1, and the slope without "
        "probabilities of exactly 0 or 1 (Van Calster et al. 2019). As our own adjustment, their Wald intervals use "
        "the larger of the model's and the sandwich standard error.",
        (
            "Cox DR. Two further applications of a model for binary regression. Biometrika 1958;45:562-565.",
            "Van Calster B, McLernon DJ, van Smeden M, Wynants L, Steyerberg EW. Calibration: the Achilles heel of "
            "predictive analytics. BMC Medicine 2019;17:230.",
        ),
    ),
    "median": Method(
        "Medians were not tested. Their intervals are those of the sign test, which we adapted to weights and repeated "
        "samples by using the effective number of subjects.",
    ),
    "subgroups": Method(
        "Conjunctions of conditions on attributes and covariates were searched for the subgroups with the worst mean. "
        "Their p-values allow for the whole search of one statistic, by our adaptation of the max-T permutation test "
        "(Westfall and Young 1993): each side was studentised by the larger of its own and the pooled variance, and "
        "permuting stopped early for a large p-value (Besag and Clifford 1991). Each further subgroup was sought and "
        "tested among the remaining samples. Under any sample weights, the larger p-value from permuting with and "
        "without them was taken. Differences were cross-fitted in five folds.",
        (
            "Westfall PH, Young SS. Resampling-Based Multiple Testing: Examples and Methods for p-Value Adjustment. "
            "New York: Wiley; 1993.",
            "Besag J, Clifford P. Sequential Monte Carlo p-values. Biometrika 1991;78:301-304.",
        ),
    ),
    "subgroups of patients": Method(
        "In that search subjects were weighted equally, and kept whole in permutations and folds."
    ),
    "baseline": Method("Models were compared on the same samples, by the difference of their influences."),
}
"""By topic. "variance", "groups", "contrasts" and "multiplicity" hold for every report, and the others where used.

A task adds those of its own statistics, as its `methods`.
"""
