"""Published figures, in percent, to set beside ours."""

# Grand et al. 2018: (model, VQA condition) to recall@1 and recall@5. The two-headed row is Goyal et al.'s.
COUNTEREXAMPLES: dict[tuple[str, str | None], tuple[float | None, float]] = {
    ("random", None): (4.20, 20.85),
    ("hard-negative", "untrained"): (4.06, 20.73),
    ("hard-negative", "pretrained"): (4.34, 22.06),
    ("embedding", "untrained"): (4.20, 21.02),
    ("embedding", "pretrained"): (7.77, 30.26),
    ("distance", None): (11.51, 44.48),
    ("two-headed", "trainable"): (None, 43.39),
    ("neuralcx", "untrained"): (16.30, 52.48),
    ("neuralcx", "pretrained"): (18.27, 54.87),
    ("neuralcx", "trainable"): (18.47, 55.14),
}
# Their ablations: recall@1, recall@5, and a remark.
ABLATIONS: dict[tuple[str, ...], tuple[float, float, str]] = {
    ("V", "V_M", "V_D", "Rank"): (12.33, 43.05, ""),
    ("V",): (11.42, 44.48, "groups inferred"),
    ("V", "V_M", "V_D", "Q", "A", "Z"): (11.51, 44.48, "groups inferred"),
    ("V_M", "V_D"): (11.52, 44.48, "groups inferred"),
    ("Rank",): (13.17, 44.55, "groups inferred"),
    ("Q", "A", "Z"): (13.29, 47.09, ""),
    ("A",): (16.48, 52.18, ""),
    ("Q",): (18.27, 54.87, "never took effect"),
    ("Z",): (18.27, 54.87, "never took effect"),
    (): (18.27, 54.87, ""),
}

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

BLIP_CAVEAT = "BLIP-VQA was trained on COCO photos and VQA v2, so its figures on COCO photos are optimistic."
