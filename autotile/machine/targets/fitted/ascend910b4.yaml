base: ascend910b4
constants:
- basis: fitted
  source: autotile calibrate, on 46 rows of kernels.jsonl, sweeps.jsonl
  values:
    dram_gb_per_s: 760.3
    dram_write_gb_per_s: 543.1
    l2_gb_per_s: 2409.0
