"""Does a model of ten-year mortality serve women and men equally well?

The data are R's `flchain` (Dispenzieri et al., Mayo Clinic Proceedings 87:517, 2012), from scikit-survival:
pip install scikit-survival. It writes survival.html to the current folder.
"""

import torch
from sksurv.datasets import load_flchain

import torchfair

HORIZON = 3650  # days


def fit(features: torch.Tensor, time: torch.Tensor, event: torch.Tensor) -> torch.nn.Module:
    """A model of the log of a constant hazard, in events per horizon."""
    model = torch.nn.Linear(features.shape[1], 1)
    optimizer = torch.optim.Adam(model.parameters(), 0.1)
    for _ in range(300):
        log_hazard = model(features).squeeze(1)
        optimizer.zero_grad()
        (log_hazard.exp() * time / HORIZON - log_hazard * event).mean().backward()
        optimizer.step()
    return model


def main() -> None:
    torch.manual_seed(0)
    people, outcome = load_flchain()
    time, death = torch.tensor(outcome["futime"].copy()), torch.tensor(outcome["death"].copy())
    features = torch.tensor(people[["age", "kappa", "lambda"]].to_numpy("float32"))  # the model is not told the sex
    features = (features - features.mean(0)) / features.std(0)
    train, test = torch.randperm(len(people)).chunk(2)

    log_hazard = fit(features[train], time[train], death[train])(features[test]).squeeze(1)
    risk = 1 - torch.exp(-log_hazard.exp())  # of death by the horizon
    tested = people.iloc[test.numpy()]
    report = torchfair.evaluate_survival(
        risk, time[test], death[test], tested[["sex"]], horizon=HORIZON, covariates=tested[["age"]]
    )

    print(report.explain(), "", report.table().to_string(), "", sep="\n")
    print("At equal ages:")
    print(report.contrasts(adjust_for="age")[["crude_difference", "difference", "low", "high"]].round(3), "\n")
    print(report.methods())
    report.to_html("survival.html")


if __name__ == "__main__":
    main()
