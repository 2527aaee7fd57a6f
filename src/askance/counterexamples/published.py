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
