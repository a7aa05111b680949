base: ascend910b1
constants:
- basis: fitted
  source: autotile calibrate, on 484 rows of kernels.jsonl, sweeps.jsonl
  values:
    launch_us: 0.7652
    launch_per_cube_core_us: 0.15
    dram_gb_per_s: 1521.0
    dram_write_gb_per_s: 1125.0
    l2_gb_per_s: 4156.0
    l2.falloff: 3.626
    l2.warm_share: 0.9919
    l2.store_share: 0.9439
    load.request_cycles: 4.052
    load.latency_cycles: 373.3
    nd2nz.rate: 98.25
    nd2nz.float32_rate: 46.15
    fixpipe.request_cycles: 14.67
- basis: guessed
  source: autotile calibrate, on 484 rows of kernels.jsonl, sweeps.jsonl, which fix these only together
    with others
  values:
    block_start_cycles: 933.8
    contention_exponent: 11.53
    flag_cycles: 15.83
    load.dram_rate: 46.91
    load.start_cycles: 33.22
    store.start_cycles: 37.59
    store.latency_cycles: 125.7
    l1.start_cycles: 2.669
    l1.latency_cycles: 29.21
    mad.start_cycles: 9.357
    mad.latency_cycles: 5.808
