"""How the cells of a row take turns, and when an engine's process is replaced."""

import contextlib
import pickle

import pytest

from tf_csr_ops.bench import rounds, worker
from tf_csr_ops.bench.tables import TABLES
from tf_csr_ops.bench.workloads import generated

COLUMNS = ["ours", "ours, xla", "stock", "stock, xla"]


class FakeProcess:
    """Answers at once. A call of the column "stock" fails, if its table is "steps"."""

    def __init__(self, engine, events):
        self.engine, self.events, self.is_used = engine, events, False

    def ask(self, request):
        self.is_used = True
        self.events.append(request["column"])
        if (request["table"], request["column"]) == ("steps", "stock"):
            return {"error": "out of memory"}
        return {"milliseconds": [len(self.events)], "peak_bytes": 7 if request["is_last"] else None}

    def close(self):
        self.events.append(f"end {self.engine}")


@pytest.fixture
def events():
    return []


@pytest.fixture
def workers(events, monkeypatch):
    monkeypatch.setattr(worker, "_Process", lambda engine, device: FakeProcess(engine, events))
    return {engine: worker.Worker(engine, "gpu") for engine in ("ours", "stock")}


def test_columns_take_turns_in_the_same_processes(workers, events, tmp_path):
    cells = rounds.in_turns("product", ["ours", "stock"], workers, tmp_path, 1)
    assert events == ["ours", "stock"] * 3
    assert cells["ours"] == rounds.Measurement(3, 3, 7, None, (2, 4))


def test_a_cell_that_fails_gets_no_more_turns(workers, events, tmp_path):
    cells = rounds.in_turns("steps", ["stock", "stock, xla"], workers, tmp_path, 1)
    assert events == ["stock", "end stock", *["stock, xla"] * 3]
    assert cells["stock"].error == "out of memory" and cells["stock, xla"].calls == 3


def test_on_a_large_graph_each_engine_has_the_gpu_to_itself(workers, events, tmp_path):
    assert not TABLES["steps"].fills_gpu(generated.generator("gcn-12x2")())
    rounds.in_turns("product", ["stock"], workers, tmp_path, 1)
    events.clear()
    rounds.one_by_one("steps", COLUMNS, workers, tmp_path, 1)
    assert events == [
        *("end stock", *["ours"] * 3, *["ours, xla"] * 3, "end ours"),
        *("stock", "end stock", *["stock, xla"] * 3, "end stock"),
    ]


def test_a_crashed_engine_is_a_result_and_starts_again(tmp_path):
    case, file = generated.generator("uniform-9")(), tmp_path / "case.pickle"
    with contextlib.closing(worker.Worker("scipy", "cpu")) as scipy:

        def measure():
            return rounds.in_turns("product", ["scipy"], {"scipy": scipy}, file, 0.01)["scipy"]

        assert "crashed with status 1: FileNotFoundError" in measure().error
        file.write_bytes(pickle.dumps((case, case.expected())))
        assert measure().milliseconds > 0
