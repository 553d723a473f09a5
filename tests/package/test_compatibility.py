"""What SavedModels store of us must not change."""

from pathlib import Path

import tensorflow as tf
from tensorflow.python.framework import op_def_registry
from tensorflow.python.saved_model.nested_structure_coder import encode_structure

import tf_csr_ops as csr
from tf_csr_ops.python.runtime import loader


def signature(op):
    def arguments(definitions):
        return " ".join(f"{a.name}:{a.type_attr or tf.as_dtype(a.type).name}" for a in definitions)

    attrs = " ".join(f"{attr.name}:{attr.type}" for attr in op.attr)
    return f"{op.name}({arguments(op.input_arg)}; {attrs}) -> {arguments(op.output_arg)}"


def test_released_ops_keep_their_signatures():
    """A new op, or a new attribute with a default, may be added to the file."""
    released = Path(__file__).with_name("op_signatures.txt").read_text().splitlines()
    names = [line.partition("(")[0] for line in released]
    assert [signature(op_def_registry.get(name)) for name in names] == released


def test_the_stored_form_of_a_spec():
    stored = encode_structure(csr.CSRMatrix.Spec([2, 3])).type_spec_value
    assert stored.type_spec_class_name == "tf_csr_ops.CSRMatrix.Spec"
    fields = [
        pair.tuple_value.values[0].string_value for pair in stored.type_state.tuple_value.values
    ]
    assert fields == ["row_pointers", "col_indices", "values", "dense_shape", "shape"]


def test_from_dense_can_still_keep_zeros():
    """Released versions traced a dense operand so."""
    result = loader.load().tf_csr_from_dense([[0.0, 2.0]], keep_zeros=True)
    assert result.values.numpy().tolist() == [0, 2]
