"""The benchmark's parts."""

import gzip
import json
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from tensorflow.python.eager import context

from tf_csr_ops.bench.engines import ENGINES
from tf_csr_ops.bench.reports import report
from tf_csr_ops.bench.rounds import Measurement
from tf_csr_ops.bench.runner import Results, Row
from tf_csr_ops.bench.tables import TABLES
from tf_csr_ops.bench.tasks import triangle_tasks, variant_tasks
from tf_csr_ops.bench.tasks.checks import find_gradient_mistake, find_mistake
from tf_csr_ops.bench.workloads import files, generated
from tf_csr_ops.bench.workloads.alignment import aligned
from tf_csr_ops.bench.workloads.case import Case
from tf_csr_ops.bench.workloads.everyday import OPERATIONS

SYMMETRIC_MTX = "%%MatrixMarket matrix coordinate pattern symmetric\n3 3 2\n2 1\n3 3\n"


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
    sp.save_npz(
        tmp_path / "graphs.npz",
        sp.block_diag([sp.csr_array(np.ones((n, n))) for n in (2, 3)], "csr"),
    )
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


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("hub-1k", [(1000, 1000), (1000, 1000)]),
        ("tall-90x7-tb", [(90, 90), (7, 90)]),
        ("strided-10x7", [(256, 256), (256, 70)]),
        ("gram-90x7-ta", [(90, 7), (90, 7)]),
        ("blocks-5x4-f64", [(20, 20), (20, 20)]),
        ("batch-3x20-ta-tb-f64", [(20, 20), (20, 20)]),
    ],
)
@pytest.mark.parametrize(
    ("device", "column"),
    [
        *(("CPU", name) for name in ("ours", "scipy", "mkl", "mkl, unsorted", "graphblas")),
        *(("GPU", name) for name in ("ours", "cupy")),
    ],
    indirect=["device"],
)
def test_each_library_multiplies_each_kind(name, shapes, column, as_in_worker):
    entry = TABLES["product"].columns[column]
    if not ENGINES[entry.engine].installed:
        pytest.skip(f"no {entry.engine}")
    case = generated.generator(name)()
    assert [members[0].shape for members in case.given()] == shapes
    task, expected = entry.task(case, as_in_worker), case.expected()
    assert expected.dtype == (np.float64 if "f64" in name else np.float32)
    assert task.find_mistake(task.run(), case, expected) is None
    if getattr(task, "has_transpose_flags", False):  # It may have lost to the other way.
        assert task.find_mistake(task.multiply_with_flags(), case, expected) is None


@pytest.mark.parametrize("operation", OPERATIONS)
def test_each_everyday_operation_agrees_with_its_peer(operation, as_in_worker):
    case = generated.generator(f"{operation}:grid5-12")()
    task = TABLES["everyday"].columns["ours"].task(case, as_in_worker)
    result = task.run()
    assert task.find_mistake(result, case, None) is None
    assert "wrong result" in task.find_mistake(2 * result, case, None)


@pytest.mark.parametrize("column", TABLES["bags"].columns)
def test_each_step_on_embeddings_is_right(column, as_in_worker, soft_placement):
    case = generated.generator("zipf_bags-9x500")()
    task = TABLES["bags"].columns[column].task(case, as_in_worker)
    assert task.find_mistake(task.run(), case, None) is None
    assert "wrong result" in case.find_mistake(case.table())


@pytest.mark.parametrize("name", ["hub-5k", "batch-3x20"])
@pytest.mark.parametrize(
    ("table", "column"),
    [
        (table, column)
        for table in ("spmv", "spmm256", "sddmm16", "transposed", "mixed-mask")
        for column, entry in TABLES[table].columns.items()
        if entry.engine != "stock"
    ],
)
def test_each_product_with_a_dense_operand_is_right(name, table, column, as_in_worker):
    entry = TABLES[table].columns[column]
    if not ENGINES[entry.engine].installed or as_in_worker not in ENGINES[entry.engine].devices:
        pytest.skip(f"no {entry.engine} on this device")
    case = generated.generator(name)()
    task = entry.task(case, as_in_worker)
    result = task.run()
    assert task.find_mistake(result, case, None) is None
    assert "wrong result" in task.find_mistake(2 * result, case, None)


@pytest.mark.parametrize(
    ("table", "column"),
    [
        *((table, name) for table in ("pruned", "sparse-dense") for name in TABLES[table].columns),
        ("sparse-dense-xla", "ours"),
    ],
)
def test_each_task_on_pruned_weights_is_right(table, column, as_in_worker):
    case = generated.generator("pruned-200x100x9-12.5")()
    assert case.weights.shape == (200, 100) and case.weights.nnz == pytest.approx(2500, rel=0.1)
    task = TABLES[table].columns[column].task(case, as_in_worker)
    result = task.run()
    assert task.find_mistake(result, case, None) is None
    other = generated.generator("pruned-200x100x9-20")()
    assert "wrong result" in task.find_mistake(result, other, None)


def test_peers_get_aligned_copies():
    case = generated.generator("uniform-99")()
    dense = np.arange(100.0)[1:]
    for a in case.block_diagonal():
        assert (a != case.a[0]).nnz == 0 and not np.shares_memory(a.data, case.a[0].data)
        assert [array.ctypes.data % 64 for array in (a.indptr, a.indices, a.data)] == [0, 0, 0]
    assert aligned(dense).ctypes.data % 64 == 0 and np.array_equal(aligned(dense), dense)


def test_the_widest_product_is_checked(as_in_worker):
    case = generated.generator(f"wide-50x{2**31 - 1}")()
    task = variant_tasks.Product(case, as_in_worker)
    assert task.find_mistake(task.run(), case, case.expected()) is None
    assert [name for name, table in TABLES.items() if table.takes(case)] == ["product"]


@pytest.mark.parametrize(
    "name",
    [
        "hub",
        "wide-9",
        "tall-9x0",
        "hub-9-f16",
        "even-2x2-ta",
        "wide-9x99m-tb",
        "no:hub-9",
        "row:batch-2x9",
        "pruned-9x9x9",
        "pruned-9x9x9-0",
        "pruned-9x9x9-101",
    ],
)
def test_names_that_cannot_be_generated(name):
    with pytest.raises(ValueError, match="cannot generate"):
        generated.generator(name)()


@pytest.mark.parametrize("kind", [variant_tasks.ProductInFunction, variant_tasks.ProductsInGraph])
def test_grappler_keeps_every_timed_product(kind, as_in_worker):
    task = kind(generated.generator("uniform-100")(), as_in_worker)
    with context.collect_graphs(optimized=True) as graphs:
        task.run()
    assert [node.op for node in graphs[0].node].count("SparseMatrixSparseMatMul") == task.repeats


def results_with(table="product", **milliseconds):
    """Each time has quartiles that lie a tenth of it away."""
    cells = {
        name: Measurement(time, 5, 9000, None, time and (0.9 * time, 1.1 * time))
        for name, time in milliseconds.items()
    }
    row = Row("some-case", False, 1000, 500, 4000, 2000, {}, cells)
    return Results({table: [row]}, copy_rate=12e6)


def test_the_best_peer_depends_on_the_device(monkeypatch):
    monkeypatch.setattr(report.info, "describe_device", str)  # There may be no GPU.

    def means(device, **times):
        data = report.as_json({device: results_with(ours=2, stock=14, **times)})
        return data["devices"][device]["yardsticks"]["means"]["singles"]

    assert means("gpu", cupy=10)["speed_up_over_best_peer"] == pytest.approx(5)
    assert means("gpu", cupy=None)["speed_up_over_best_peer"] == pytest.approx(7)
    assert "speed_up_over_best_peer" not in means("gpu")
    on_cpu = means("cpu", mkl=8, graphblas=6, **{"mkl, unsorted": 4})
    assert on_cpu["speed_up_over_best_peer"] == pytest.approx(3)
    assert on_cpu["speed_up_over_best_unsorted_peer"] == pytest.approx(2)


@pytest.mark.parametrize(
    ("table", "times", "ratios"),
    [
        ("spmm16", {"ours": 9, "core": 2, "cusparse": 3}, {"cusparse / core": 1.5}),
        ("spmm16", {"ours": 9, "mkl": 9}, {}),
        ("gradient", {"forward": 3, "ours": 8, "empty forward": 1, "empty": 2}, {"net": 3}),
        ("gradient", {"forward": 1.1, "ours": 8, "empty forward": 1, "empty": 2}, {}),
        (
            "steps",
            {"ours": 2, "ours, xla": 1, "stock": None, "stock, xla": 8, "pyg": 6},
            {
                "best peer / ours": 3,
                "best peer / ours, xla": 6,
                "best stock / ours": 4,
                "best stock / ours, xla": 8,
            },
        ),
    ],
)
def test_a_table_gives_the_ratios_that_its_times_support(table, times, ratios):
    results = results_with(table, **times)
    data = report.as_json({"cpu": results})["devices"]["cpu"][table]["ratios"]
    assert data["cases"] == [{"case": "some-case", **ratios}]
    assert data["means"].get("singles", {}) == pytest.approx(ratios)
    text = report.as_text("cpu", results)
    assert f"{times['ours']} ±10%" in text and all(f" {title} |" in text for title in ratios)


def test_yardsticks():
    results = results_with(ours=2, mkl=8, graphblas=6, cupy=20, deterministic=4)
    assert report.as_json({"cpu": results})["devices"]["cpu"]["yardsticks"]["means"] == {
        "singles": pytest.approx(
            {
                "speed_up_over_best_peer": 3,
                "deterministic_speed_up": 5,
                "floor_milliseconds": 0.5,
                "time_over_floor": 4,
                "nanoseconds_per_product": 2000,
                "peak_bytes_per_product": 9,
            }
        )
    }
    assert "best peer" in report.as_text("cpu", results_with(ours=2, mkl=None, graphblas=6))
    assert "best peer" not in report.as_text("cpu", results_with(ours=2, graphblas=6))
    assert "over floor" not in report.as_text("cpu", results_with(ours=None))


def test_a_plot_of_saved_runs_is_small_text_that_repeats(run_bench, tmp_path):
    pytest.importorskip("matplotlib")
    saved = report.as_json({"cpu": results_with(ours=2, mkl=8, stock=None)})
    (tmp_path / "cpu.json").write_text(json.dumps(saved))
    (tmp_path / "gpu.json").write_text(json.dumps(saved).replace('"cpu"', '"gpu"'))
    plots = tmp_path / "first.svg", tmp_path / "second.svg"
    for plot in plots:
        assert run_bench("--plot", plot, "--from-json", *tmp_path.glob("*.json")) == 0
    first, second = (plot.read_text() for plot in plots)
    assert first == second and len(first) < 30_000
    assert first.count(">some-case</text>") == 2 and ">MKL<" in first and "stock" not in first


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--plot p.txt", "must end in .svg"),
        ("--plot p.svg", "needs matplotlib"),
        ("--from-json r.json", "needs --plot"),
    ],
)
def test_a_plot_that_cannot_be_made_is_refused_before_timing(
    arguments, message, run_bench, monkeypatch
):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ValueError, match=message):
        run_bench(*arguments.split())


def test_tables_that_suit_no_case_are_an_error(run_bench):
    with pytest.raises(ValueError, match="none of these cases suits top-k"):
        run_bench("--generate", "uniform-9", "--tables", "top-k", "--against", "scipy")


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
        from tf_csr_ops.bench.workloads import generated
        from tf_csr_ops.bench.tasks import variant_tasks
        case = generated.generator("uniform-50k")()
        task = variant_tasks.Product(case, "cpu")
        result_bytes = 8 * task.to_scipy(task.run()).nnz
        assert task.peak_bytes() > 0.9 * result_bytes
    """
    run_python(script, TF_ENABLE_ONEDNN_OPTS=pooled, CUDA_VISIBLE_DEVICES="")
