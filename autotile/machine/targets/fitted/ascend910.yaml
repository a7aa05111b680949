base: ascend910
constants:
- basis: fitted
  source: autotile calibrate, on 649 rows of kernels.jsonl
  values:
    launch_per_core_us: 0.1196
    flag_cycles: 78.89
    dram_gb_per_s: 941.7
    dram_write_gb_per_s: 942.1
    l2.falloff: 0.82
    l2.store_share: 1.0
    load.request_cycles: 7.761
    load.latency_cycles: 210.5
    store.request_cycles: 10.43
- basis: guessed
  source: autotile calibrate, on 649 rows of kernels.jsonl, which fix these only together with others
  values:
    launch_us: 0.3461
    block_start_cycles: 301.8
    contention_exponent: 12.02
    l2_gb_per_s: 4022.0
    l2.warm_share: 0.9999
    load.start_cycles: 31.36
    store.start_cycles: 30.81
    store.latency_cycles: 127.9
    mad.start_cycles: 9.816
    mad.latency_cycles: 5.957
