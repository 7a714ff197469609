"""The seconds that `mvframe cluster` takes on 500 samples of 1,500 features, without and with its report."""

import subprocess
import sys
import tempfile
from timeit import repeat

import numpy as np
import pandas as pd

if __name__ == "__main__":
    rng, ids = np.random.default_rng(0), pd.Index([f"s{row}" for row in range(500)], name="id")
    traits = 3 * np.eye(5, 12)[rng.integers(5, size=500)] + rng.normal(size=(500, 12))
    with tempfile.TemporaryDirectory() as folder:
        for name in "abc":
            values = traits @ rng.normal(size=(12, 500)) + 4 * rng.normal(size=(500, 500))
            pd.DataFrame(values, ids).add_prefix("gene").round(3).to_csv(f"{folder}/{name}.csv")

        def seconds(flags):
            command = [
                sys.executable,
                *f"-m mvframe cluster a.csv b.csv c.csv --n-clusters 5 {flags}".split(),
            ]
            return min(
                repeat(
                    lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True),
                    number=1,
                    repeat=3,
                )
            )

        plain, reported = seconds(""), seconds("--report r.html")
    print(f"{plain:.1f} s, and {reported:.1f} s with the report: {reported / plain:.2f} times")
