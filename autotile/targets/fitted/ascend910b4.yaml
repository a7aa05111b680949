base: ascend910b4
constants:
- basis: fitted
  source: autotile calibrate, on 46 rows of kernels.jsonl, sweeps.jsonl
  values:
    dram_gb_per_s: 758.1
    dram_write_gb_per_s: 547.9
    l2_gb_per_s: 2552.0
