"""The workloads of `speed.py`. Each module has `WORKLOADS`, generators of rows by name."""
