"""SavedModels whose signature has only plain tensors, although the model takes sparse inputs."""

import collections
import inspect
import keyword
import os
import re
from collections.abc import Iterable, Sequence
from typing import Any

import keras
import tensorflow as tf

from tf_csr_ops.python.layers import keras_private
from tf_csr_ops.python.matrix.arguments import VALUE_DTYPES
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix

# A sparse input or output is three tensors, whose names end in these fields of a tf.SparseTensor.
_PARTS = ("indices", "values", "dense_shape")
# What Keras calls an Input that was given no name. The number changes from run to run.
_MADE_UP_NAME = re.compile(r"(keras_tensor|input_layer)(_\d+)?(CLONE)*")


def export(model: Any, path: str | os.PathLike[str], *, inputs: Any = None) -> None:
    """Writes a Keras model as a SavedModel that takes and gives named plain tensors.

    A dense input keeps its name, with `_` for each character that a Python name cannot have. A
    sparse one becomes `NAME_indices`, `NAME_values` and `NAME_dense_shape`, as in a
    `tf.SparseTensor`, and its entries may come in any order. The outputs are named after their keys
    if the model gives a dict, or else `output_0`, `output_1` and so on, and a sparse one is three
    tensors too. Both `serve` and the signature `serving_default` take keywords and give a dict. To
    call them, a process needs only the libraries of `library_paths`.

    Args:
        model: a built Keras model.
        path: the folder to write.
        inputs: what the model is called on, with a `keras.Input`, `tf.TensorSpec`,
            `tf.SparseTensorSpec` or `CSRMatrix.Spec` in place of each tensor. If `call` needs
            several arguments, it is a tuple or a dict of them. A subclassed model needs it, and so
            does a Sequential one whose Input is neither sparse nor named. For a sparse Input, a
            subclassed model gets a `CSRMatrix` if that can hold it, and any other model the
            `tf.SparseTensor` that it was built on. An input that has neither a key nor a name is
            `input_0` and so on.

    Raises:
        TypeError: if `model` is not a Keras model, or `inputs` holds something else.
        ValueError: if the model is not built, `inputs` or an Input is needed, `inputs` does not fit
            `call`, the rank of a sparse input is unknown, or two tensors would get one name.

    Example:
        >>> import keras
        >>> words = keras.Input((1000,), sparse=True, name="words")
        >>> csr.export(keras.Model(words, {"scores": csr.layers.SparseDense(2)(words)}), "served")
        >>> served = tf.saved_model.load("served")
        >>> result = served.serve(
        ...     words_indices=[[0, 7], [2, 5]], words_values=[1.0, 1.0], words_dense_shape=[3, 1000]
        ... )
        >>> print(result["scores"].shape)
        (3, 2)
    """
    if not isinstance(model, keras.Model):
        raise TypeError(f"expected a keras.Model, not {type(model).__name__}")
    if not model.built:
        raise ValueError(f"{model.name} is not built: call it once before you export it")
    inputs = _declared_inputs(model) if inputs is None else inputs
    _arguments(model, inputs)  # This checks them.
    is_subclassed = not isinstance(model, keras.Function | keras.Sequential)
    specs = [_as_spec(x, as_matrix=is_subclassed) for x in keras.tree.flatten(inputs)]
    names = _names(inputs, "input", [_given_name(x) for x in keras.tree.flatten(inputs)])
    named_specs = list(zip(map(_as_identifier, names), specs, strict=True))
    signature = _unique((each for pair in named_specs for each in _plain_specs(*pair)), "inputs")

    def serve(**tensors: tf.Tensor) -> dict[str, tf.Tensor]:
        flat = [_assembled(name, spec, tensors) for name, spec in named_specs]
        args, kwargs = _arguments(model, keras.tree.pack_sequence_as(inputs, flat))
        results = model(*args, **kwargs, training=False)
        named = zip(_names(results, "output"), keras.tree.flatten(results), strict=True)
        return _unique((each for pair in named for each in _plain_tensors(*pair)), "outputs")

    # Keras's ExportArchive would also trace the model on dense inputs, which it may not take.
    root = tf.train.Checkpoint(
        variables=[variable.value for variable in model.variables], resources=_resources(model)
    )
    root.serve = tf.function(serve, autograph=False)
    traced = root.serve.get_concrete_function(**signature)
    root.used_variables = list(traced.variables)  # Keras does not list a plain tf.Variable.
    tf.saved_model.save(root, os.fspath(path), {"serve": traced, "serving_default": traced})


def _resources(model: keras.Model) -> list[Any]:
    """The lookup tables of the model's layers, and the like."""
    found = {
        id(each): each
        for layer in keras_private.all_layers(model)
        for each in tf.train.TrackableView(layer).descendants()
        if isinstance(each, tf.saved_model.experimental.TrackableResource)
    }
    return list(found.values())


def _declared_inputs(model: keras.Model) -> Any:
    if isinstance(model, keras.Function):
        return model.input
    if isinstance(model, keras.Sequential) and len(getattr(model, "inputs", ())) == 1:
        return _sequential_input(model)
    raise ValueError(
        f"{model.name} has no keras.Input, so nothing shows which of its inputs are sparse. Pass "
        "what it is called on, such as inputs=(keras.Input((8,), name='features'), "
        "keras.Input((None,), sparse=True, name='adjacency'))."
    )


def _sequential_input(model: keras.Sequential) -> keras.KerasTensor:
    """Its Input, for batches of any size. If it was given none, it has noted that of the first."""
    (x,) = model.inputs
    # Keras makes up such an Input for a model that has none, even if the data is sparse.
    if not x.sparse and not _given_name(x):
        raise ValueError(
            f"{model.name} has no Input that is sparse or named, so nothing shows whether its data "
            f"is sparse: start it with keras.Input({x.shape[1:]}, sparse=True), or with "
            f"keras.Input({x.shape[1:]}, name='x') for dense data, or pass either as `inputs`"
        )
    return keras.Input(x.shape[1:], dtype=x.dtype, sparse=x.sparse, name=x.name)


def _arguments(model: keras.Model, inputs: Any) -> tuple[Sequence[Any], dict[str, Any]]:
    """`inputs` is the model's one argument, unless its `call` needs more than one."""
    signature = inspect.signature(model.call)
    needed = [
        name
        for name, parameter in signature.parameters.items()
        if parameter.default is parameter.empty
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        and name != "training"
    ]
    if len(needed) < 2:
        return [inputs], {}
    if isinstance(inputs, dict) and inputs.keys() >= set(needed):
        return [], inputs
    if isinstance(inputs, tuple | list) and len(inputs) >= len(needed):
        return inputs, {}
    raise ValueError(
        f"{model.name} is called on ({', '.join(needed)}), so `inputs` must be a tuple or a dict "
        "with an element for each"
    )


def _given_name(x: Any) -> str | None:
    name = getattr(x, "name", None)
    return None if name is None or _MADE_UP_NAME.fullmatch(name) else name


def _as_spec(x: Any, as_matrix: bool) -> Any:
    if isinstance(x, tf.TensorSpec | tf.SparseTensorSpec | CSRMatrix.Spec):
        return x
    if not isinstance(x, keras.KerasTensor) or getattr(x, "ragged", False):
        raise TypeError(
            "each input must be a dense or sparse keras.Input, a tf.TensorSpec, a "
            f"tf.SparseTensorSpec or a CSRMatrix.Spec, not {x!r}"
        )
    if not x.sparse:
        return tf.TensorSpec(x.shape, x.dtype)
    spec = tf.SparseTensorSpec(x.shape, x.dtype)
    return CSRMatrix.Spec(x.shape, x.dtype) if as_matrix and _fits_a_matrix(spec) else spec


def _fits_a_matrix(spec: Any) -> bool:
    return bool(spec.dtype in VALUE_DTYPES and spec.shape.rank >= 2)


def _names(structure: Any, kind: str, own_names: Sequence[str | None] = ()) -> list[str]:
    """For each tensor, its keys if it is in a dict, or else its own name, or else a number."""
    names = []
    for index, (path, _) in enumerate(keras.tree.flatten_with_path(structure)):
        if any(isinstance(step, str) for step in path):
            names.append("_".join(map(str, path)))
        else:
            names.append((own_names[index] if own_names else None) or f"{kind}_{index}")
    return names


def _as_identifier(name: str) -> str:
    """An input becomes a keyword argument. TensorFlow would rename it in only some places."""
    name = re.sub(r"\W", "_", name, flags=re.ASCII)
    return name if name[:1].isalpha() and not keyword.iskeyword(name) else f"input_{name}"


def _unique(named: Iterable[tuple[str, Any]], kind: str) -> dict[str, Any]:
    pairs = list(named)
    for name, count in collections.Counter(name for name, _ in pairs).items():
        if count > 1:
            raise ValueError(f"{count} of the exported {kind} would be named {name!r}: rename one")
    return dict(pairs)


def _plain_specs(name: str, spec: Any) -> list[tuple[str, tf.TensorSpec]]:
    if isinstance(spec, tf.TensorSpec):
        return [(name, tf.TensorSpec(spec.shape, spec.dtype, name))]
    if (rank := spec.shape.rank) is None:
        raise ValueError(f"the sparse input {name!r} needs a known rank, but has the spec {spec}")
    layouts = ([None, rank], tf.int64), ([None], spec.dtype), ([rank], tf.int64)
    return [
        (f"{name}_{part}", tf.TensorSpec(shape, dtype, f"{name}_{part}"))
        for part, (shape, dtype) in zip(_PARTS, layouts, strict=True)
    ]


def _plain_tensors(name: str, result: Any) -> list[tuple[str, tf.Tensor]]:
    result = result.to_sparse_tensor() if isinstance(result, CSRMatrix) else result
    if isinstance(result, tf.SparseTensor):
        return [(f"{name}_{part}", getattr(result, part)) for part in _PARTS]
    return [] if result is None else [(name, result)]


def _assembled(name: str, spec: Any, tensors: dict[str, tf.Tensor]) -> Any:
    """One of the model's inputs, from the tensors of the signature."""
    if isinstance(spec, tf.TensorSpec):
        return tensors[name]
    indices, values, dense_shape = (tensors[f"{name}_{part}"] for part in _PARTS)
    given = tf.SparseTensor(indices, values, _checked_shape(name, dense_shape, spec.shape))
    given.set_shape(spec.shape)
    if _fits_a_matrix(spec):
        m = CSRMatrix.from_sparse_tensor(given)  # This checks the indices, and sorts them.
        return m if isinstance(spec, CSRMatrix.Spec) else m.to_sparse_tensor()
    ordered = tf.sparse.reorder(given)
    ordered.set_shape(spec.shape)
    return ordered


def _checked_shape(name: str, dense_shape: tf.Tensor, declared: tf.TensorShape) -> tf.Tensor:
    """The layers rely on the declared sizes, and a signature cannot check a tensor's contents."""
    sizes = tf.constant([-1 if size is None else size for size in declared], tf.int64)
    problem = [f"{name}_dense_shape must fit the model's input, {declared}, but is", dense_shape]
    fits = tf.reduce_all((sizes < 0) | (sizes == dense_shape))
    with tf.control_dependencies([tf.debugging.Assert(fits, problem, summarize=len(declared))]):
        return tf.identity(dense_shape)
