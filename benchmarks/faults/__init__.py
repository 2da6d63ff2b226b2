"""The trials of benchmarks/fault_injection.py. The tests run each of them briefly."""
