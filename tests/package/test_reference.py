"""Each public name has a complete docstring, whose example gives the output that it shows."""

import doctest
import inspect
import re
from pathlib import Path

import pytest
import tensorflow as tf

import tf_csr_ops as csr

OPERATORS = ["abs", "add", "eq", "getitem", "iter", "matmul", "mul", "neg", "pow", "sub", "truediv"]


def members_of(cls):
    """The public members that a class defines, less those that override Keras's."""
    inherited = {name for base in cls.__bases__ for name in dir(base)}
    names = {name for name in vars(cls) if not name.startswith("_")}
    if cls is csr.CSRMatrix:
        ours = [base for base in cls.__mro__ if base.__module__.startswith("tf_csr_ops")]
        names = {name for base in ours for name in vars(base) if not name.startswith("_")}
        return sorted(names) + [f"__{name}__" for name in OPERATORS]
    if cls is csr.MatMulPlan:
        return ["__call__", *sorted(names - {"Spec"})]  # TensorFlow makes the Spec.
    return sorted(names - inherited)


def public_objects():
    for module in csr, csr.data, csr.layers, csr.distribute:
        for name in module.__all__:
            exported, path = getattr(module, name), f"{module.__name__}.{name}"
            if inspect.ismodule(exported):
                continue
            yield path, exported
            if inspect.isclass(exported):
                for member in members_of(exported):
                    yield f"{path}.{member}", getattr(exported, member)


PUBLIC = dict(public_objects())
CALLABLES = [name for name, each in PUBLIC.items() if callable(each)]


def docstring(name):
    """Unlike `inspect.getdoc`, this does not fall back to a base class."""
    return inspect.cleandoc(PUBLIC[name].__doc__ or "")


def section(name, title):
    found = re.search(rf"^{title}:\n((?: .*\n?|\n)+)", docstring(name), re.MULTILINE)
    return found[1] if found else ""


def signature(name):
    each = PUBLIC[name]
    return inspect.signature(each.__init__ if inspect.isclass(each) else each)


def test_the_reference_lists_each_public_name():
    page = (Path(__file__).parents[2] / "docs" / "reference.md").read_text()
    listed = re.findall(r"^   ([\w.]+)$", page, re.MULTILINE)
    assert sorted(f"tf_csr_ops.{name}" for name in listed) == sorted(PUBLIC)


@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_gives_its_output(name, tmp_path, monkeypatch):
    example = doctest.DocTestParser().get_doctest(
        section(name, "Example"), {"csr": csr, "tf": tf}, name, None, None
    )
    assert any(step.want for step in example.examples), "it needs an example that shows a result"
    monkeypatch.chdir(tmp_path)
    report = []
    with tf.device("CPU"):
        results = doctest.DocTestRunner(verbose=False).run(example, out=report.append)
    assert results.failed == 0, "".join(report)


@pytest.mark.parametrize("name", CALLABLES)
def test_each_argument_is_documented(name):
    documented = re.findall(r"^    \**(\w+):", section(name, "Args"), re.MULTILINE)
    assert documented == [each for each in signature(name).parameters if each != "self"]


@pytest.mark.parametrize("name", [name for name in CALLABLES if not inspect.isclass(PUBLIC[name])])
def test_the_result_is_documented(name):
    has_result = signature(name).return_annotation is not None
    assert bool(section(name, "Returns")) == has_result
