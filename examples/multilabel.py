"""Several findings for each image, with missing labels and several images for each patient.

The predictions are generated, not a real model's: it is worse at one finding, "nodule", for one group.
"""

import torch

import torchfair

FINDINGS = ["effusion", "nodule", "pneumothorax"]


def main() -> None:
    torch.manual_seed(0)
    patient = torch.arange(6000) // 3
    female = (torch.rand(2000) < 0.45)[patient]
    target = (torch.rand(2000, 3) < torch.tensor([0.2, 0.1, 0.05]))[patient].long()
    skill = torch.full((6000, 3), 2.0)
    skill[female, 1] = 1.0
    logits = skill * target - 2 + 0.7 * torch.randn(2000, 3)[patient] + 0.7 * torch.randn(6000, 3)
    target[torch.rand(6000, 3) < 0.1] = -1  # not recorded

    report = torchfair.evaluate(
        logits,
        target,
        {"sex": ["F" if flag else "M" for flag in female]},
        subject_ids=patient,
        num_labels=3,
        class_names=FINDINGS,
        ignore_index=-1,
        average="worst",
        metrics=["auc_gap", "equal_opportunity_difference"],
    )
    print("These predictions are generated.\n")
    print(report.explain(), "", report.class_intervals().drop(columns="reason").round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main()
