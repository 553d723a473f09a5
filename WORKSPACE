workspace(name = "tf_csr_ops")

load("//tools:builtin_rules.bzl", "builtin_rules")
load("//tools:installed.bzl", "installed")

builtin_rules()

installed(name = "installed")
