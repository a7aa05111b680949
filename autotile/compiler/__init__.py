"""Our own compiler: from a workload and dims to a kernel, its bounds and its verification."""
