"""The command line: `python -m tf_csr_ops info` and `python -m tf_csr_ops bench`."""

import argparse
import sys

from tf_csr_ops.bench import command as bench
from tf_csr_ops.python.runtime import info


def _main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tf_csr_ops")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("info", help="show versions, devices and the kernels in use")
    bench_parser = commands.add_parser(
        "bench", help="time and check products against other libraries"
    )
    bench.add_arguments(bench_parser)
    arguments = parser.parse_args()

    if arguments.command == "info":
        print(info.report())
        return 0
    try:
        return bench.run(arguments)
    except (OSError, ValueError) as error:
        bench_parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    sys.exit(_main())
