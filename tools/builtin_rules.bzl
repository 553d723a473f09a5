"""Bazel 7 downloads some rule sets that only wrap its built-in rules. These wrap them locally."""

def _files_repository_impl(ctx):
    for path, content in ctx.attr.files.items():
        ctx.file(path, content)

_files_repository = repository_rule(_files_repository_impl, attrs = {"files": attr.string_dict()})

def _wrap_native(repository, package, rules):
    macros = ["def {0}(**kwargs):\n    native.{0}(**kwargs)\n".format(rule) for rule in rules]
    _files_repository(
        name = repository,
        files = {package + "/BUILD": "", package + "/defs.bzl": "".join(macros)},
    )

def builtin_rules():
    """Defines the repositories that Bazel's own tools load."""
    _wrap_native("rules_cc", "cc", ["cc_binary", "cc_library", "cc_test", "cc_toolchain", "cc_toolchain_suite"])
    _wrap_native("rules_python", "python", ["py_binary", "py_library", "py_runtime", "py_test"])
    _files_repository(
        name = "bazel_skylib",
        files = {"BUILD": "", "bzl_library.bzl": "def bzl_library(name, **kwargs):\n    pass\n"},
    )
