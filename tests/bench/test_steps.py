"""The table of training steps."""

import dataclasses
import json

import numpy as np
import pytest
import tensorflow as tf

from tf_csr_ops.bench import runner
from tf_csr_ops.bench.engines import ENGINES
from tf_csr_ops.bench.tables import TABLES
from tf_csr_ops.bench.tasks import step_tasks
from tf_csr_ops.bench.tasks.checks import find_loss_mistake
from tf_csr_ops.bench.workloads import generated
from tf_csr_ops.bench.workloads.training_reference import Losses, expected_losses


def test_a_graph_is_symmetric_with_self_loops():
    a = generated.generator("gcn-12x2")().adjacency
    assert a.shape == (4096, 4096) and round(a.nnz, -3) == 19_000
    assert a.dtype == np.float32 and (a != a.T).nnz == 0 and a.diagonal().all()


@pytest.mark.parametrize("model", ["gcn", "gat", "sage"])
@pytest.mark.parametrize("column", ["ours", "ours, xla", "stock", "pyg"])
def test_each_library_takes_the_step_that_numpy_does(column, model, as_in_worker):
    entry = TABLES["steps"].columns[column]
    if not ENGINES[entry.engine].installed:
        pytest.skip(f"no {entry.engine}")
    case = generated.generator(f"{model}-5x2")()
    task = entry.task(case, as_in_worker)
    assert task.find_mistake(task.run(), case, expected_losses(case)) is None


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_the_check_catches_each_kind_of_mistake(device):
    right = Losses(4.0, 3.9)
    assert find_loss_mistake(right, right, device) is None
    assert "the first loss is 4.1," in find_loss_mistake(Losses(4.1, 4.0), right, device)
    for after in 4.0, 3.89, np.nan:
        assert "a step changes" in find_loss_mistake(Losses(4.0, after), right, device)


def test_the_check_catches_a_missing_gradient(monkeypatch, as_in_worker):
    attend = step_tasks.GatherAndSegments.attend
    monkeypatch.setattr(
        step_tasks.GatherAndSegments,
        "attend",
        lambda self, graph, query, key, z: attend(self, graph, query, key, tf.stop_gradient(z)),
    )
    case = generated.generator("gat-5x2")()
    task = step_tasks.GatherAndSegments(case, as_in_worker, jit_compile=False)
    assert "a step changes" in task.find_mistake(task.run(), case, expected_losses(case))


def test_the_table_names_a_missing_library_and_goes_on(run_bench, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(ENGINES, "pyg", dataclasses.replace(ENGINES["pyg"], installed=False))
    output = tmp_path / "results.json"
    options = "--tables steps --generate sage-4x2 --device cpu --seconds 0.01 --json"
    assert run_bench(*options.split(), output) == 0
    table, progress = capsys.readouterr()
    assert "skipped: pyg is not installed; the extra [bench-pyg] has it" in progress
    assert "sage-4x2" in table and "failed" not in table
    (row,) = json.loads(output.read_text())["devices"]["cpu"]["steps"]["cases"]
    timed = [name for name, cell in row["measurements"].items() if cell["milliseconds"]]
    assert timed == ["ours", "ours, xla", "stock", "stock, xla"]
    for cell in row["measurements"].values():
        lower, upper = cell["quartile_milliseconds"]
        assert cell["calls"] >= 3 and lower <= cell["milliseconds"] <= upper
    assert "best peer / ours, xla" in table and "Peak memory" in table


def test_only_a_run_that_names_the_table_gets_its_cases(run_bench, monkeypatch):
    runs = []

    def record(cases, tables, *_):
        runs.append((tables, cases))
        return runner.Results({}, None, interrupted=True)

    monkeypatch.setattr(runner, "run", record)
    monkeypatch.setattr(generated, "generator", str)
    for options in "", "--tables steps", "--tables spmv steps product":
        run_bench("--device", "cpu", *options.split())
    (default_tables, default_cases), (_, alone), (_, mixed) = runs
    assert set(TABLES) - set(default_tables) == {
        *("steps", "everyday", "bags", "pruned", "sparse-dense", "sparse-dense-xla", "mixed-mask")
    }
    assert default_cases == generated.DEFAULT_NAMES
    assert alone == ["gcn-12x20", "gat-12x20", "sage-12x20"] and mixed == default_cases + alone
