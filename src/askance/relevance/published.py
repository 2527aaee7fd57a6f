"""Published figures, in percent, to set beside ours."""

# Prabhakar et al.: visual precision and recall, then non-visual precision and recall.
VISUAL = {
    "pos-logistic, 1-grams": (99.90, 99.80, 81.93, 90.49),
    "pos-logistic, 2-grams": (99.96, 99.97, 96.90, 96.38),
    "pos-logistic, 3-grams": (99.97, 99.93, 93.54, 97.05),
    "pos-lstm": (99.95, 100.0, 100.0, 95.11),
}
# Their mined data: order to relevant and irrelevant rows.
MINED = {1: (658_111, 2_012_926), 2: (892_898, 133_793)}
# Plain accuracy. The VQA-Bin and QPC-Sim rows are Mahendru et al.'s; the majority row is derived from the counts.
RELEVANCE: dict[str, dict[str, float]] = {
    name: {dataset: value for dataset, value in zip(("first-order", "second-order", "qrpe"), row, strict=True) if value}
    for name, row in {
        "vqa-bin": (67.36, 53.00, 66.50),
        "qpc-sim": (76.67, 55.95, 75.31),
        "logistic": (67.84, 42.93, 57.46),
        "xgboost": (86.22, 74.66, 62.06),
        "mlp": (88.86, 75.07, 60.83),
        "relnet1": (88.89, None, 65.73),
        "relnet2": (88.25, None, 66.06),
        "relnet3": (88.78, 78.93, 65.64),
        "relnet4": (88.48, 79.45, 66.23),
        "majority": (76.39, 91.28, 50.88),
    }.items()
}
