base: ascend910
constants:
- basis: fitted
  source: autotile calibrate, on 649 rows of kernels.jsonl
  values:
    launch_per_core_us: 0.1193
    flag_cycles: 74.1
    dram_gb_per_s: 943.1
    dram_write_gb_per_s: 933.9
    l2.falloff: 0.8071
    l2.store_share: 1.0
    load.request_cycles: 7.49
    load.latency_cycles: 262.5
    store.request_cycles: 10.15
- basis: guessed
  source: autotile calibrate, on 649 rows of kernels.jsonl, which fix these only together with others
  values:
    launch_us: 0.3352
    block_start_cycles: 267.9
    contention_exponent: 11.79
    l2_gb_per_s: 3921.0
    l2.warm_share: 0.9989
    load.start_cycles: 36.17
    store.start_cycles: 36.44
    store.latency_cycles: 134.0
    l1.latency_cycles: 28.51
    mad.start_cycles: 10.75
