"""The hunts for miscompiles: random workloads and Triton kernels, and how they are judged."""
