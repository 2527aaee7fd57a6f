"""Published figures, in percent, to set beside ours."""

from typing import NamedTuple


class Recalls(NamedTuple):
    at_1: float | None = None
    at_5: float | None = None
    remark: str = ""


# Grand et al. 2018, by model and VQA condition. The two-headed row is Goyal et al.'s.
COUNTEREXAMPLES: dict[tuple[str, str | None], Recalls] = {
    ("random", None): Recalls(at_1=4.20, at_5=20.85),
    ("hard-negative", "untrained"): Recalls(at_1=4.06, at_5=20.73),
    ("hard-negative", "pretrained"): Recalls(at_1=4.34, at_5=22.06),
    ("embedding", "untrained"): Recalls(at_1=4.20, at_5=21.02),
    ("embedding", "pretrained"): Recalls(at_1=7.77, at_5=30.26),
    ("distance", None): Recalls(at_1=11.51, at_5=44.48),
    ("two-headed", "trainable"): Recalls(at_5=43.39),
    ("neuralcx", "untrained"): Recalls(at_1=16.30, at_5=52.48),
    ("neuralcx", "pretrained"): Recalls(at_1=18.27, at_5=54.87),
    ("neuralcx", "trainable"): Recalls(at_1=18.47, at_5=55.14),
}
# Their ablations, by the groups replaced with noise.
ABLATIONS: dict[tuple[str, ...], Recalls] = {
    ("V", "V_M", "V_D", "Rank"): Recalls(at_1=12.33, at_5=43.05),
    ("V",): Recalls(at_1=11.42, at_5=44.48, remark="groups inferred"),
    ("V", "V_M", "V_D", "Q", "A", "Z"): Recalls(at_1=11.51, at_5=44.48, remark="groups inferred"),
    ("V_M", "V_D"): Recalls(at_1=11.52, at_5=44.48, remark="groups inferred"),
    ("Rank",): Recalls(at_1=13.17, at_5=44.55, remark="groups inferred"),
    ("Q", "A", "Z"): Recalls(at_1=13.29, at_5=47.09),
    ("A",): Recalls(at_1=16.48, at_5=52.18),
    ("Q",): Recalls(at_1=18.27, at_5=54.87, remark="never took effect"),
    ("Z",): Recalls(at_1=18.27, at_5=54.87, remark="never took effect"),
    (): Recalls(at_1=18.27, at_5=54.87),
}
