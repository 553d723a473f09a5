import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp

SYMMETRIC_MTX = "%%MatrixMarket matrix coordinate pattern symmetric\n3 3 2\n2 1\n3 3\n"


def command(*arguments, **environment):
    return subprocess.run(
        [sys.executable, "-m", "tf_csr_ops", *map(str, arguments)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize(
    ("environment", "kernel"),
    [
        ({}, "tf_csr_ops kernel, algorithm auto"),
        ({"TF_CSR_OPS_ALGORITHM": "eigen"}, "tf_csr_ops kernel, algorithm eigen"),
        ({"TF_CSR_OPS_OVERRIDE": "0"}, "stock kernel (turned off by TF_CSR_OPS_OVERRIDE)"),
    ],
)
def test_info_names_the_active_kernel(environment, kernel):
    lines = command("info", **environment).stdout.splitlines()
    assert [line.endswith(kernel) for line in lines if line.startswith("CPU:0")] == [True]


def test_bench_times_and_checks_files_and_generated_cases(tmp_path, device):
    (tmp_path / "symmetric.mtx").write_text(SYMMETRIC_MTX)
    sp.save_npz(tmp_path / "wide.npz", sp.csr_array(np.ones((2, 5))))
    np.savez(tmp_path / "labels.npz", labels=[1, 2])
    output = tmp_path / "results.json"
    device = device.lower()
    np.savez(tmp_path / "x_triples.npz", rel=[2, 0, 2])
    options = [
        "--generate",
        "batch-3x20",
        "documents-50",
        "skewed-3x9",
        "--device",
        device,
        "--seconds",
        0.01,
        "--json",
        output,
    ]
    done = command("bench", tmp_path, *options)

    assert done.returncode == 0, done.stderr
    assert "skipped: cannot read" in done.stderr and "[4/6] batch-3x20" in done.stderr
    assert "geometric mean, singles" in done.stdout
    results = json.loads(output.read_text())["devices"][device]
    symmetric, wide, batch = results["cases"]
    assert (symmetric["products"], symmetric["nnz"]) == (3, 3)
    assert (wide["products"], wide["nnz"]) == (20, 4)
    assert batch["batched"] and {"ours", "stock"} <= set(batch["measurements"])
    assert all(cell["milliseconds"] > 0 for cell in batch["measurements"].values())
    assert {"forward", "ours", "stock"} <= set(results["gradient"]["cases"][2]["measurements"])
    assert results["yardsticks"]["means"]["batches"]["time_over_floor"] > 1
    forward, in_function = (
        results[t]["cases"][0]["measurements"] for t in ("gradient", "function")
    )
    assert forward["forward"] == in_function["matmul"]  # Timed once.
    assert results["reuse"]["mean_time_ratios"]["singles"]["mask"] > 0
    assert [row["counts"] for row in results["triangles"]["cases"]] == [{"triangles": 0}]
    for table in "function", "graph", "spmv", "spmm128", "segments":
        assert results[table]["mean_time_ratios"]["singles"]["stock"] > 0
    assert [row["counts"]["rows"] for row in results["segments"]["cases"]] == [3, 27]
    assert [row["case"] for row in results["top-k"]["cases"]] == ["documents-50"]


def test_bench_reports_a_bad_file_without_a_traceback(tmp_path):
    path = tmp_path / "cut.mtx"
    path.write_text(SYMMETRIC_MTX[:-4])
    done = command("bench", path)
    assert done.returncode == 2
    assert f"error: cannot read {path}" in done.stderr and "Traceback" not in done.stderr


def test_an_interrupted_bench_keeps_the_finished_cases(tmp_path):
    output = tmp_path / "results.json"
    options = "--device cpu --tables product --against one-thread --seconds 0.01 --generate"
    cases = ["uniform-20", *["uniform-100k"] * 50]
    # A job in the background inherits a SIGINT that is ignored. Resetting it in `preexec_fn` would
    # need a fork, which Linux can refuse for a process as large as the tests'.
    python = ["env", "--default-signal=INT", sys.executable]
    with subprocess.Popen(
        [*python, "-m", "tf_csr_ops", "bench", "--json", output, *options.split(), *cases],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as bench:
        next(line for line in bench.stderr if "[2/51]" in line)
        os.killpg(bench.pid, signal.SIGINT)  # As a terminal does, to the workers too.
        tables, _ = bench.communicate(timeout=60)
    assert bench.returncode == 130 and "| uniform-20 " in tables
    assert json.loads(output.read_text())["devices"]["cpu"]["cases"][0]["case"] == "uniform-20"
