"""The `op_summary` and `kernel_details` CSV files of Ascend's profiler."""
