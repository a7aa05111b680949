base: ascend910b1
constants:
- basis: fitted
  source: autotile calibrate, on 484 rows of kernels.jsonl, sweeps.jsonl
  values:
    launch_us: 0.7263
    launch_per_cube_core_us: 0.1499
    contention_exponent: 9.565
    dram_gb_per_s: 1442.0
    dram_write_gb_per_s: 1127.0
    l2_gb_per_s: 4461.0
    l2.falloff: 3.178
    l2.warm_share: 0.9753
    l2.store_share: 0.8105
    load.request_cycles: 4.654
    load.latency_cycles: 411.1
    nd2nz.rate: 93.46
    nd2nz.float32_rate: 47.55
    fixpipe.request_cycles: 16.03
- basis: guessed
  source: autotile calibrate, on 484 rows of kernels.jsonl, sweeps.jsonl, which fix these only together
    with others
  values:
    block_start_cycles: 973.2
    flag_cycles: 15.39
    l2.cold_store_share: 0.7832
    load.dram_rate: 54.44
    load.start_cycles: 34.2
    store.start_cycles: 35.95
    store.latency_cycles: 147.5
    l1.start_cycles: 2.126
    l1.latency_cycles: 28.55
    mad.start_cycles: 10.74
    mad.latency_cycles: 6.184
