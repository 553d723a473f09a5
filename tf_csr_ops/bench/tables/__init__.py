"""The tables that the benchmark can make. A bracket holds a time over that in the first column."""

from collections.abc import Iterable

from tf_csr_ops.bench.tables import dense, models, sparse

TABLES = sparse.TABLES | dense.TABLES | models.TABLES


def engines_of(tables: Iterable[str]) -> set[str]:
    return {column.engine for table in tables for column in TABLES[table].columns.values()}
