base: ascend910
constants:
- basis: fitted
  source: the fit of docs/accuracy.md, on 1307 rows
  values:
    dram_gb_per_s: 990.3
    dram_write_gb_per_s: 873.5
    launch_per_core_us: 0.1182
    l2.falloff: 0.6974
    load.latency_cycles: 501.7
    load.request_cycles: 7.816
    store.request_cycles: 9.378
- basis: guessed
  source: the fit of docs/accuracy.md, on 1307 rows, which fix these only together with others
  values:
    l2_gb_per_s: 3520.0
    contention_exponent: 11.59
    load.start_cycles: 34.74
    store.latency_cycles: 142.0
    store.queue_cycles: 35.53
    launch_us: 0.2931
    block_start_cycles: 259.3
