base: ascend910
constants:
- basis: fitted
  source: the fit of docs/accuracy.md, on 147 rows
  values:
    launch_us: 0.5028
    launch_per_core_us: 0.1435
    block_start_cycles: 358.3
    contention_exponent: 9.741
    dram_gb_per_s: 1082.0
    dram_write_gb_per_s: 873.0
    l2_gb_per_s: 2893.0
    l2.falloff: 0.9772
    l2.store_share: 0.9714
    load.request_cycles: 5.937
    load.latency_cycles: 263.2
    store.latency_cycles: 146.6
    store.request_cycles: 8.089
    load.start_cycles: 39.14
    store.start_cycles: 33.35
    store.queue_cycles: 38.28
