"""What the layers with a kernel and a bias share."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tf_csr_ops.python.layers.built_in import BuiltInLayer, Shape, positive
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix
from tf_csr_ops.python.matrix.matmul import matmul


class AffineLayer(BuiltInLayer):
    """A layer with a kernel, a bias and an activation, and the options of keras.layers.Dense."""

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

    def _add_kernel(self, shape: Shape, initializer: Any = None, name: str = "kernel") -> Any:
        return self.add_weight(
            name=name,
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
        """The kernel's initializer, rescaled for a kernel whose shape does not show its true fans.

        `assumed` is the fan-in and fan-out that Keras would infer from the shape.
        """
        given = self.kernel_initializer
        if not isinstance(given, keras.initializers.VarianceScaling):
            return given
        fans = {"fan_in": [0], "fan_out": [1]}.get(given.mode, [0, 1])
        scale = given.scale * sum(assumed[i] for i in fans) / sum(actual[i] for i in fans)
        return keras.initializers.VarianceScaling(scale, given.mode, given.distribution, given.seed)

    def _finish(self, product: Any, bias: Any) -> tf.Tensor:
        """Makes the product dense, adds the bias, and applies the activation."""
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
    """The values of the options that an AffineLayer shares with keras.layers.Dense."""
    names = (f"{weight}_{kind}" for weight in ("kernel", "bias") for kind in kinds)
    return {name: getattr(layer, name) for name in ("units", "activation", "use_bias", *names)}


def times_kernel(x: Any, kernel: Any, transpose_kernel: bool = False) -> Any:
    """`x @ kernel`. A dense batch is reshaped to one tall matrix, which multiplies much faster."""
    if isinstance(x, CSRMatrix) or x.shape.rank == 2:
        return matmul(x, kernel, transpose_b=transpose_kernel)
    dims, units = tf.shape(x), kernel.shape[0 if transpose_kernel else 1]
    tall = matmul(tf.reshape(x, [-1, dims[-1]]), kernel, transpose_b=transpose_kernel)
    product = tf.reshape(tall, tf.concat([dims[:-1], [units]], 0))
    product.set_shape(x.shape[:-1].concatenate([units]))
    return product
