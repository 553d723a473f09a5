from collections import Counter
from collections.abc import Callable
from typing import Any

_Matrix = tuple[tuple[int, ...], Any, Any, Any]

TENSORFLOW_SERIES: str
COMPILER_VERSION: str
CUDA_VERSION: str
CUDA_ARCHS: str
WITH_CUSPARSE: bool
VECTOR_BYTES: int

def why_gpu_unusable(ordinal: int) -> str: ...
def spgemm(
    a: _Matrix,
    b: _Matrix,
    *,
    transpose_a: bool = ...,
    transpose_b: bool = ...,
    adjoint_a: bool = ...,
    adjoint_b: bool = ...,
    algorithm: str = ...,
    deterministic: bool = ...,
    threads: int = ...,
    vector_bytes: int = ...,
    tally: Counter[str] | None = ...,
) -> _Matrix: ...
def prepare(
    op: str,
    /,
    *,
    deterministic: bool = ...,
    allow_tf32: bool = ...,
    threads: int = ...,
    vector_bytes: int = ...,
    **inputs_and_attributes: Any,
) -> Callable[[], Any]: ...
