"""The command `python -m tf_csr_ops bench`: its arguments, and the run that they describe."""

import argparse
import functools
import json
import signal
import sys
from collections.abc import Callable
from pathlib import Path

import tensorflow as tf

from tf_csr_ops.bench import runner
from tf_csr_ops.bench.engines import ENGINES, OUR_KERNELS, OURS
from tf_csr_ops.bench.reports import plot, report
from tf_csr_ops.bench.tables import TABLES, engines_of
from tf_csr_ops.bench.tables.sparse import PRODUCT
from tf_csr_ops.bench.workloads import files, generated
from tf_csr_ops.bench.workloads.case import Workload
from tf_csr_ops.python.runtime.loader import native


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        type=Path,
        metavar="FILE_OR_FOLDER",
        help=".mtx, .mtx.gz or .npz matrices, whose patterns are used (default: generated ones)",
    )
    parser.add_argument(
        "--generate", nargs="+", default=[], metavar="NAME", help=f"add {generated.NAME_FORMS}"
    )
    parser.add_argument(
        "--tables",
        nargs="+",
        choices=list(TABLES),
        default=[name for name, table in TABLES.items() if table.by_default],
        help=f"default: all but {', '.join(n for n, t in TABLES.items() if not t.by_default)}",
    )
    parser.add_argument("--device", choices=["cpu", "gpu"], help="default: each that is present")
    parser.add_argument(
        "--against",
        nargs="+",
        choices=[name for name in ENGINES if name != OURS],
        help="default: stock TensorFlow and each other library that is installed",
    )
    parser.add_argument(
        "--seconds", type=float, default=1.0, help="how long to time each cell (default: 1)"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    parser.add_argument(
        "--plot", type=Path, metavar="FILE", help="plot the product table, as .svg, .png or .pdf"
    )
    parser.add_argument(
        "--from-json",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="time nothing, and make the plot from what --json wrote",
    )


def _progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _cases(paths: list[Path], names: list[str]) -> list[Callable[[], Workload]]:
    """A function that makes each workload.

    Files are read now, so that a bad one is reported before any time is spent on timing.
    """
    generators = list(map(generated.generator, names))
    read = [
        functools.partial(lambda case: case, case)
        for path in paths
        for case in files.read_cases(path, lambda reason: _progress(f"skipped: {reason}"))
    ]
    return [*read, *generators]


def _default_cases(tables: list[str], device: str) -> list[Callable[[], Workload]]:
    names = (name for table in tables for name in TABLES[table].default_names(device))
    return list(map(generated.generator, dict.fromkeys(names)))


def _devices(wanted: str | None) -> list[str]:
    if wanted == "cpu":
        return ["cpu"]
    present = bool(tf.config.list_physical_devices("GPU"))
    # On a GPU for which this build has no kernels, the stock kernel would be timed as ours.
    problem = native.why_gpu_unusable(0) if present else "TensorFlow sees none"
    if not problem:
        return [wanted] if wanted else ["cpu", "gpu"]
    if wanted:
        raise ValueError(f"cannot time the GPU: {problem}")
    if present:
        _progress(f"skipped the GPU: {problem}")
    return ["cpu"]


def _not_installed(name: str) -> str:
    return f"{name} is not installed; the extra [{ENGINES[name].extra}] has it"


def _default_peers(tables: list[str], devices: list[str]) -> list[str]:
    """The installed peers. It names each other one that would have had a column."""
    peers = []
    for name, engine in ENGINES.items():
        if name == OURS or not engine.by_default:
            continue
        if engine.installed:
            peers.append(name)
        elif name in engines_of(tables) and set(engine.devices) & set(devices):
            _progress(f"skipped: {_not_installed(name)}")
    return peers


def _peers(wanted: list[str] | None, tables: list[str], devices: list[str]) -> list[str]:
    if wanted is None:
        return _default_peers(tables, devices)
    for name in wanted:
        if not ENGINES[name].installed:
            raise ValueError(_not_installed(name))
        if not set(ENGINES[name].devices) & set(devices):
            raise ValueError(f"{name} does not run on the {devices[0].upper()}")
    return list(dict.fromkeys(wanted))


def _check_outputs(arguments: argparse.Namespace) -> None:
    """Refuses output options that cannot work, before any time is spent on timing."""
    for path in filter(None, (arguments.json, arguments.plot)):
        if path.is_dir() or not path.parent.is_dir():
            raise ValueError(f"cannot write {path}: it must be a file in an existing folder")
    if arguments.from_json and (
        not arguments.plot or arguments.json or arguments.paths or arguments.generate
    ):
        raise ValueError("--from-json needs --plot, and takes no cases and no --json")
    if arguments.plot:
        plot.check_can_write(arguments.plot)
        if PRODUCT not in arguments.tables:
            raise ValueError(f"--plot needs the table {PRODUCT}")


def run(arguments: argparse.Namespace) -> int:
    """Returns the exit status: 1 if our kernel failed a case. Raises ValueError on bad input."""
    _check_outputs(arguments)
    if arguments.from_json:
        plot.write(plot.read_panels(arguments.from_json), arguments.plot)
        return 0
    devices = _devices(arguments.device)
    tables = list(dict.fromkeys(arguments.tables))
    peers = _peers(arguments.against, tables, devices)
    named_cases = _cases(arguments.paths, arguments.generate)

    results = {}
    for device in devices:
        engines = [OURS, *(name for name in peers if device in ENGINES[name].devices)]
        cases = named_cases or _default_cases(tables, device)
        timed = runner.run(cases, tables, engines, device, arguments.seconds, _progress)
        if timed.tables:
            results[device] = timed
            print(report.as_text(device, timed), flush=True)
        elif not timed.interrupted:
            raise ValueError(f"none of these cases suits {' or '.join(tables)}")
        if timed.interrupted:
            break
    if arguments.json and results:
        arguments.json.write_text(json.dumps(report.as_json(results), indent=2) + "\n")
    if timed.interrupted:
        return 128 + signal.SIGINT
    if arguments.plot:
        plot.write(plot.panels_of(report.as_json(results)), arguments.plot)
    return any(
        measurement.error and TABLES[table].columns[name].engine in OUR_KERNELS
        for of_device in results.values()
        for table, rows in of_device.tables.items()
        for row in rows
        for name, measurement in row.measurements.items()
    )
