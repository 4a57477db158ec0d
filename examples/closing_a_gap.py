"""Find where a model of the Adult census data misses most cases, try four fixes, and compare them."""

from pathlib import Path

import pandas as pd
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

import torchfair

people = pd.read_csv(Path(__file__).parent / "data" / "adult.csv.gz").rename(columns={"gender": "sex"})
table = pd.get_dummies(people.drop(columns=["income", "sex", "race", "fnlwgt"])).astype("float32")
features = torch.tensor(((table - table.mean()) / table.std()).to_numpy("float32"))
label = torch.tensor((people["income"] == ">50K").to_numpy("float32"))
male = torch.tensor((people["sex"] == "Male").to_numpy("int64"))
cell = 2 * male + label.long()  # each sex, with each label

torch.manual_seed(0)
train, validation, test = torch.randperm(len(people)).split([24_000, 10_000, 14_842])


def fit(loss_of):
    """Everyone's logits, from a network that minimises `loss_of(each sample's loss, their rows)`."""
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(features.shape[1], 32), nn.ReLU(), nn.Linear(32, 1), nn.Flatten(0))
    optimizer = torch.optim.Adam(network.parameters(), 3e-3)
    for _ in range(6):
        for rows in train[torch.randperm(len(train))].split(500):
            losses = binary_cross_entropy_with_logits(network(features[rows]), label[rows], reduction="none")
            optimizer.zero_grad()
            loss_of(losses, rows).backward()
            optimizer.step()
    return network(features).detach()


def evaluate(logits, rows, **options):
    return torchfair.evaluate(logits[rows], label[rows], people.iloc[rows][["sex"]], score_type="logit", **options)


def tested(logits, rule="best_f1", covariates=None, **options):
    """The report on the test set, at thresholds that `rule` chose on the validation set."""
    threshold = evaluate(logits, validation, threshold=rule, **options).metadata["threshold"]
    return evaluate(logits, test, threshold=threshold, covariates=covariates, **options)


def reweighted():
    """Weights under which the label is independent of sex."""
    share = cell[train].bincount().view(2, 2) / len(train)
    weight = (share.sum(1, keepdim=True) * share.sum(0) / share).flatten()
    return fit(lambda losses, rows: (weight[cell[rows]] * losses).mean())


def group_dro():
    """The cells whose loss is highest gain weight at each step."""
    log_weight = torch.zeros(4)

    def loss_of(losses, rows):
        by_cell = torch.zeros(4).scatter_reduce(0, cell[rows], losses, "mean", include_self=False)
        log_weight.add_(0.05 * by_cell.detach())
        return log_weight.softmax(0) @ by_cell

    return fit(loss_of)


def recalibrated(logits):
    """A slope and an intercept for each sex, fitted on the validation set."""
    slope, intercept = torch.ones(2, requires_grad=True), torch.zeros(2, requires_grad=True)
    optimizer = torch.optim.Adam([slope, intercept], 0.02)
    for _ in range(200):
        scaled = slope[male] * logits + intercept[male]
        optimizer.zero_grad()
        binary_cross_entropy_with_logits(scaled[validation], label[validation]).backward()
        optimizer.step()
    return scaled.detach()


def main() -> None:
    logits = fit(lambda losses, rows: losses.mean())
    plain = tested(logits, covariates=people.iloc[test][["age", "race", "marital-status", "hours-per-week"]])
    subgroups = plain.worst_subgroups("sensitivity")
    print(plain.explain().split("\n\n")[0], end="\n\n")

    print("The subgroups where the model misses most cases:")
    for row in subgroups.itertuples():
        print(
            f"- {row.rule}: {row.n:,} people, sensitivity {row.value:.2f} against {row.reference_value:.2f} "
            f"(adjusted p {row.adjusted_p:.3f})"
        )

    balanced = reweighted()
    reports = {
        "plain": plain,
        "reweighted": tested(balanced),
        "group DRO": tested(group_dro()),
        "reweighted, then recalibrated": tested(recalibrated(balanced)),
        "thresholds by sex": tested(logits, {"sensitivity": 0.8}, threshold_by="sex"),
    }
    comparison = torchfair.compare(reports)
    print(f"\n{comparison.explain()}")
    comparison.to_html("closing_a_gap.html")

    print("\nSensitivity, specificity and observed/expected, each for women and men; and AUC:")
    for name, report in reports.items():
        by_sex = report.by_group[["tpr", "tnr", "observed_expected"]].unstack().iloc[0]
        print(f"{name:<30}", *(f"{value:.2f}" for value in by_sex), f"{report.overall['auc']:.3f}")
    print("\nThe page is closing_a_gap.html.")


if __name__ == "__main__":
    main()
