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
RELEVANCE = {
    "vqa-bin": {"first-order": 67.36, "second-order": 53.00, "qrpe": 66.50},
    "qpc-sim": {"first-order": 76.67, "second-order": 55.95, "qrpe": 75.31},
    "logistic": {"first-order": 67.84, "second-order": 42.93, "qrpe": 57.46},
    "xgboost": {"first-order": 86.22, "second-order": 74.66, "qrpe": 62.06},
    "mlp": {"first-order": 88.86, "second-order": 75.07, "qrpe": 60.83},
    "relnet1": {"first-order": 88.89, "qrpe": 65.73},
    "relnet2": {"first-order": 88.25, "qrpe": 66.06},
    "relnet3": {"first-order": 88.78, "second-order": 78.93, "qrpe": 65.64},
    "relnet4": {"first-order": 88.48, "second-order": 79.45, "qrpe": 66.23},
    "majority": {"first-order": 76.39, "second-order": 91.28, "qrpe": 50.88},
}
