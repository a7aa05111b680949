base: ascend910b3
constants:
  - basis: fitted
    source: in the form that autotile calibrate writes
    values: {dram_gb_per_s: 1310.0, load.latency_cycles: 520.0, launch_us: 0.9}
