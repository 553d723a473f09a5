"""A user's layers on `csr.layers.Layer`. Each fails unless it gets a CSRMatrix."""

import keras
import tensorflow as tf

import tf_csr_ops as csr

register = keras.saving.register_keras_serializable("user")


@register
class Propagate(csr.layers.Layer):
    """`scale * adjacency @ features @ kernel`, with no `get_config` of its own."""

    def __init__(self, units, scale=1.0, **options):
        super().__init__(**options)
        self.units, self.scale = units, scale

    def build(self, features_shape):
        self.kernel = self.add_weight(shape=(features_shape[-1], self.units))

    def call(self, features, adjacency):
        return adjacency.with_values(self.scale * adjacency.values) @ (features @ self.kernel)


@register
class ShapedPropagate(Propagate):
    def compute_output_shape(self, features_shape, adjacency_shape):
        return adjacency_shape[0], self.units


@register
class Square(csr.layers.Layer):
    """Squares each entry, and gives a CSRMatrix."""

    def call(self, m):
        return m.with_values(m.values**2)


@register
class ShapedSquare(Square):
    def compute_output_shape(self, input_shape):
        return input_shape


@register
class Subclassed(keras.Model):
    def __init__(self, **options):
        super().__init__(**options)
        self.square, self.propagate, self.score = Square(), Propagate(3), keras.layers.Dense(2)

    def call(self, inputs):
        features, adjacency = inputs
        return self.score(self.propagate(features, self.square(adjacency)))

    def build_from_config(self, config):
        (_, width), _ = config["input_shape"]
        self((tf.zeros([1, width]), csr.eye(1)))
