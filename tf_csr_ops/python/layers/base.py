"""What Keras needs of a layer that runs our ops, and what the layers with weights share."""

import numbers
from collections.abc import Sequence
from typing import Any

import keras
import scipy.sparse as sp
import tensorflow as tf

from tf_csr_ops.python.matmul import matmul
from tf_csr_ops.python.matrix import CSRMatrix, as_operand, is_sparse

Shape = Sequence[int | None]

serializable = keras.saving.register_keras_serializable("tf_csr_ops")


class Layer(keras.layers.Layer):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        if (backend := keras.backend.backend()) != "tensorflow":
            raise RuntimeError(
                f"{type(self).__name__} runs TensorFlow ops, but Keras's backend is {backend!r}: "
                "set KERAS_BACKEND=tensorflow before Keras is imported"
            )
        # Keras would round a graph's weights to 16 bits before we could sum them.
        super().__init__(**options | {"autocast": False})
        self.supports_jit = False

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """Keras would refuse a SciPy matrix."""
        inputs = keras.tree.map_structure(lambda x: as_operand(x) if sp.issparse(x) else x, inputs)
        return super().__call__(inputs, *args, **kwargs)

    def _as_operand(self, x: Any, dtype: Any = None) -> Any:
        """A CSRMatrix if `x` is sparse, or else a tensor, in the compute dtype by default."""
        x = as_operand(x)
        if x.dtype.is_complex and not tf.as_dtype(self.compute_dtype).is_complex:
            raise TypeError(f"{self.name} computes in {self.compute_dtype}, but got {x.dtype.name}")
        return tf.cast(x, dtype or self.compute_dtype)

    @property
    def _sum_dtype(self) -> tf.DType:
        dtype = tf.as_dtype(self.compute_dtype)
        return tf.float32 if dtype.size == 2 else dtype

    def _unpack(self, inputs: Any, *names: str) -> Sequence[Any]:
        """Works on shapes too, which are tuples of numbers."""
        is_list = isinstance(inputs, list | tuple) and not any(
            isinstance(x, int | None) for x in inputs
        )
        if not is_list or len(inputs) != len(names):
            raise ValueError(f"{type(self).__name__} is called on [{', '.join(names)}]")
        return list(inputs)

    def _width_of(self, shape: Shape, name: str) -> int:
        if len(shape) < 2 or shape[-1] is None:
            raise ValueError(
                f"{name} must have rank 2 or more and a known width, not shape {shape}"
            )
        return shape[-1]


class AffineLayer(Layer):
    """With the options of keras.layers.Dense."""

    def __init__(
        self,
        units: int,
        *,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = "glorot_uniform",
        bias_initializer: Any = "zeros",
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.units = positive("units", units)
        self.activation = keras.activations.get(activation)
        self.use_bias = use_bias
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.bias_initializer = keras.initializers.get(bias_initializer)
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)
        self.bias_regularizer = keras.regularizers.get(bias_regularizer)
        self.kernel_constraint = keras.constraints.get(kernel_constraint)
        self.bias_constraint = keras.constraints.get(bias_constraint)

    def _add_kernel(self, shape: Shape, initializer: Any = None) -> Any:
        return self.add_weight(
            name="kernel",
            shape=shape,
            initializer=initializer or self.kernel_initializer,
            regularizer=self.kernel_regularizer,
            constraint=self.kernel_constraint,
        )

    def _add_bias(self, shape: Shape) -> Any:
        if not self.use_bias:
            return None
        return self.add_weight(
            name="bias",
            shape=shape,
            initializer=self.bias_initializer,
            regularizer=self.bias_regularizer,
            constraint=self.bias_constraint,
        )

    def _initializer_with_fans(
        self, assumed: tuple[float, float], actual: tuple[float, float]
    ) -> Any:
        """For a kernel whose shape would mislead an initializer about its fan-in and fan-out."""
        given = self.kernel_initializer
        if not isinstance(given, keras.initializers.VarianceScaling):
            return given
        fans = {"fan_in": [0], "fan_out": [1]}.get(given.mode, [0, 1])
        scale = given.scale * sum(assumed[i] for i in fans) / sum(actual[i] for i in fans)
        return keras.initializers.VarianceScaling(scale, given.mode, given.distribution, given.seed)

    def _finish(self, product: Any, bias: Any) -> tf.Tensor:
        product = product.to_dense() if isinstance(product, CSRMatrix) else product
        return self.activation(product if bias is None else product + self._as_operand(bias))

    def get_config(self) -> dict[str, Any]:
        config = keras.saving.serialize_keras_object(affine_options(self) | {"activation": None})
        return {
            **super().get_config(),
            **config,
            "activation": keras.activations.serialize(self.activation),
        }


def affine_options(
    layer: Any, kinds: Sequence[str] = ("initializer", "regularizer", "constraint")
) -> dict[str, Any]:
    """Those that an AffineLayer shares with keras.layers.Dense."""
    names = (f"{weight}_{kind}" for weight in ("kernel", "bias") for kind in kinds)
    return {name: getattr(layer, name) for name in ("units", "activation", "use_bias", *names)}


def times_kernel(x: Any, kernel: Any, transpose_kernel: bool = False) -> Any:
    """A dense batch becomes one tall matrix, which multiplies much faster than its members."""
    if isinstance(x, CSRMatrix) or x.shape.rank == 2:
        return matmul(x, kernel, transpose_b=transpose_kernel)
    dims, units = tf.shape(x), kernel.shape[0 if transpose_kernel else 1]
    tall = matmul(tf.reshape(x, [-1, dims[-1]]), kernel, transpose_b=transpose_kernel)
    product = tf.reshape(tall, tf.concat([dims[:-1], [units]], 0))
    product.set_shape(x.shape[:-1].concatenate([units]))
    return product


def positive(name: str, count: Any) -> int:
    if not isinstance(count, numbers.Integral) or int(count) < 1:
        raise ValueError(f"{name} must be a positive integer, not {count!r}")
    return int(count)


def is_sparse_input(x: Any) -> bool:
    """Also for the symbolic inputs of a Functional model."""
    return bool(x.sparse) if isinstance(x, keras.KerasTensor) else is_sparse(x)
