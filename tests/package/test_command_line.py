import gzip
import json
import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp

from tf_csr_ops.bench import files, generated, triangle_tasks
from tf_csr_ops.bench.case import Case, find_gradient_mistake, find_mistake
from tf_csr_ops.bench.worker import Worker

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
    assert results["reuse"]["mean_time_ratios"]["singles"]["mask"] > 0
    assert [row["counts"] for row in results["triangles"]["cases"]] == [{"triangles": 0}]
    for table in "spmv", "spmm128", "segments":
        assert results[table]["mean_time_ratios"]["singles"]["stock"] > 0
    assert [row["counts"]["rows"] for row in results["segments"]["cases"]] == [3, 27]
    assert [row["case"] for row in results["top-k"]["cases"]] == ["documents-50"]


def test_bench_reports_a_bad_file_without_a_traceback(tmp_path):
    path = tmp_path / "cut.mtx"
    path.write_text(SYMMETRIC_MTX[:-4])
    done = command("bench", path)
    assert done.returncode == 2
    assert f"error: cannot read {path}" in done.stderr and "Traceback" not in done.stderr


def test_a_crashed_engine_is_a_result(tmp_path):
    worker = Worker("scipy", "cpu", 0.01)
    worker.wait_until_ready()
    assert (
        "crashed with status 1: FileNotFoundError"
        in worker.measure("product", "scipy", tmp_path / "gone").error
    )
    worker.close()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("m.MTX", SYMMETRIC_MTX.replace("\n", "\r\n").encode()),
        ("m.mtx.gz", gzip.compress(SYMMETRIC_MTX.encode())),
    ],
    ids=["windows", "gzip"],
)
def test_files_as_users_save_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    (case,) = files.read_cases(tmp_path / name, pytest.fail)
    assert (case.name, case.a[0].indices.tolist()) == ("m", [1, 0, 2])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gone.mtx", "no file or folder"),
        ("m.csv", "must end in .mtx"),
        ("", "has no sparse matrix"),
    ],
)
def test_paths_that_hold_no_matrix(tmp_path, name, message):
    (tmp_path / "m.csv").write_text("1,2")
    with pytest.raises(ValueError, match=message):
        list(files.read_cases(tmp_path / name, pytest.fail))


def test_a_collection_of_graphs_becomes_a_padded_batch(tmp_path):
    sp.save_npz(tmp_path / "graphs.npz", sp.block_diag([np.ones((2, 2)), np.ones((3, 3))], "csr"))
    np.savez(tmp_path / "graphs_meta.npz", node_offsets=[0, 2, 5])
    (case,) = files.read_cases(tmp_path / "graphs.npz", pytest.fail)
    assert (case.name, case.batched) == ("graphs-2", True)
    assert [(member.shape, member.nnz) for member in case.a] == [((3, 3), 4), ((3, 3), 9)]


@pytest.mark.parametrize(
    ("name", "size", "longest_row"),
    [("uniform-1k", 1000, 8), ("grid5-4", 16, 5), ("grid27-4", 64, 27), ("batch-2x99", 99, 8)],
)
def test_generated_cases(name, size, longest_row):
    member = generated.generator(name)().a[-1]
    assert (member.shape, np.diff(member.indptr).max()) == ((size, size), longest_row)


def test_the_check_catches_each_kind_of_mistake():
    expected = generated.generator("rmat-5")().expected()
    assert find_mistake(expected.copy(), expected) is None
    for part, message in [("indptr", "sizes"), ("indices", "columns"), ("data", "values")]:
        wrong = expected.copy()
        getattr(wrong, part)[1] += 1
        assert message in find_mistake(wrong, expected)


def test_the_checks_of_gradients_and_triangles():
    case = Case.from_patterns("complete", [np.ones((4, 4))], batched=False)
    a, product = case.a[0].toarray(), case.expected()
    by_a, by_b = (2 * product @ a.T).ravel(), (2 * a.T @ product).ravel()
    assert find_gradient_mistake(by_a, by_b, case, product) is None
    assert "by B differs" in find_gradient_mistake(by_a, by_a, case, product)
    assert "15 gradients" in find_gradient_mistake(by_a[1:], by_b, case, product)
    task = triangle_tasks.SciPy(case, "cpu")
    assert task.run() == 4 and task.find_mistake(4, case, product) is None
    assert "SciPy counts 4" in task.find_mistake(5, case, product)


@pytest.mark.parametrize("pooled", ["0", "1"])
def test_peak_memory_covers_the_result_whichever_allocator_tensorflow_uses(run_python, pooled):
    script = """
        from tf_csr_ops.bench import generated, variant_tasks
        case = generated.generator("uniform-50k")()
        task = variant_tasks.Product(case, "cpu")
        result_bytes = 8 * task.to_scipy(task.run()).nnz
        assert task.peak_bytes() > 0.9 * result_bytes
    """
    run_python(script, TF_ENABLE_ONEDNN_OPTS=pooled, CUDA_VISIBLE_DEVICES="")
