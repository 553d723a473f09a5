filegroup(
    name = "scripts",
    srcs = glob(["*.py"]),
    visibility = ["//:__pkg__"],
)
