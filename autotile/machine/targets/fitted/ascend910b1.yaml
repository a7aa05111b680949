base: ascend910b1
constants:
- basis: fitted
  source: the fit of docs/accuracy.md, on 788 rows
  values:
    launch_us: 0.8327
    launch_per_core_us: 0.04079
    launch_per_cube_core_us: 0.0737
    block_start_cycles: 727.8
    contention_exponent: 8.701
    flag_cycles: 11.56
    issue_cycles: 1.008
    dram_gb_per_s: 1419.0
    dram_write_gb_per_s: 1162.0
    l2_gb_per_s: 4540.0
    l2.falloff: 2.444
    l2.warm_share: 0.9117
    l2.store_share: 0.797
    l2.cold_store_share: 0.7783
    load.start_cycles: 36.49
    load.latency_cycles: 449.7
    store.latency_cycles: 126.8
    nd2nz.rate: 112.1
    nd2nz.float32_rate: 53.7
    fixpipe.request_cycles: 9.069
    mad.start_cycles: 9.111
    l1.start_cycles: 2.2
    cross_core_flag_cycles: 215.0
    store.queue_cycles: 65.93
    cube_ramp_cycles: 12460.0
    load.l2_rate: 110.8
