exports_files(["probe.py"])
