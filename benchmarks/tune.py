"""What `tune` gains where 3 of 20 variables, not the first ones, carry the variance: python -m benchmarks.tune"""

import argparse
import re

import numpy as np

from equipoint import integrate

D = 20
# a, b and c stand for the three variables. The other variables add a little.
FORMULAS = (
    "exp(a + 0.8 * b - 1.2 * c + 0.01 * sum(x[j]))",
    "cos(2 * a + 3 * b + 1.5 * c + 0.02 * sum(x[j]))",
    "1 / (1 + 2 * a + b + 1.5 * c + 0.01 * sum(x[j]))",
    "exp(-3 * ((a - 0.3)^2 + (b - 0.6)^2 + (c - 0.45)^2)) + 0.005 * sum(x[j]^2)",
    "sqrt(0.2 + a * b + c^2 + 0.005 * sum(x[j]))",
    "max(a + b + c + 0.02 * sum(x[j]) - 1.6, 0)",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--n", type=int, default=256)
    parser.add_argument("--seeds", type=int, default=8)
    options = parser.parse_args()
    random, gains = np.random.default_rng(0), []
    print(
        f"| formula, n = {options.n} | Sobol' | default | tuned | gain from `tune` |\n| --- | --- | --- | --- | --- |"
    )
    for formula in FORMULAS:
        errors = []
        for seed in range(options.seeds):
            places = random.choice(np.arange(4, D + 1), 3, replace=False)
            text = formula
            for name, place in zip("abc", places, strict=True):
                text = re.sub(rf"\b{name}\b", f"x{place}", text)
            fields = {"d": D, "n": options.n, "seed": seed, "tolerance": 1e-8, "max_evaluations": 2**20}
            plain, tuned = (integrate(text, tune=tune, **fields) for tune in (False, True))
            errors.append(
                [plain.baselines.sobol, *[each.estimate - each.reference.estimate for each in (plain, tuned)]]
            )
        sobol, default, tuned = np.sqrt(np.mean(np.square(errors), axis=0))
        gains.append(default / tuned)
        print(f"| `{formula}` | {sobol:.1e} | {default:.1e} | {tuned:.1e} | {gains[-1]:.1f} |")
    print(f"| geometric mean | | | | {np.exp(np.mean(np.log(gains))):.1f} |")


if __name__ == "__main__":
    main()
