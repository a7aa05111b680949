base: ascend910
constants:
- basis: fitted
  source: the fit of docs/accuracy.md, on 1405 rows
  values:
    dram_gb_per_s: 1012.0
    dram_write_gb_per_s: 957.4
    launch_per_core_us: 0.12
    l2.falloff: 1.0
    load.latency_cycles: 502.4
    load.request_cycles: 8.005
    store.request_cycles: 8.995
- basis: guessed
  source: the fit of docs/accuracy.md, on 1405 rows, which fix these only together with others
  values:
    l2_gb_per_s: 3520.0
    contention_exponent: 12.86
    load.start_cycles: 37.1
    store.latency_cycles: 140.2
    store.queue_cycles: 35.2
    launch_us: 0.2927
    block_start_cycles: 260.9
