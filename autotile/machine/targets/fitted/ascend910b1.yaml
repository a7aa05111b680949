base: ascend910b1
constants:
- basis: fitted
  source: the fit of docs/accuracy.md, on 1405 rows
  values:
    dram_gb_per_s: 1335.0
    dram_write_gb_per_s: 1228.0
    l2_gb_per_s: 5200.0
    launch_per_core_us: 0.04011
    contention_exponent: 5.275
    l2.falloff: 3.421
    load.start_cycles: 42.15
    load.latency_cycles: 437.2
    store.queue_cycles: 43.23
    launch_per_cube_core_us: 0.1172
    l2.store_share: 0.6921
    load.l2_rate: 110.1
    nd2nz.rate: 104.9
    nd2nz.float32_rate: 50.8
    fixpipe.request_cycles: 9.37
- basis: guessed
  source: the fit of docs/accuracy.md, on 1405 rows, which fix these only together with others
  values:
    store.latency_cycles: 163.7
    l2.cold_store_share: 0.8013
