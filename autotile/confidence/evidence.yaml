# Written by benchmarks/confidence.py. Each prediction is by a fit that had not seen its shape.
# times: the middle 80% of measured / modelled. A whole sweep weighs as one row.
# gains: of a sweep's pairs of tilings with such a modelled gain, the share that the chip puts in
#   that order. It is the mean over the sweeps and one more at 50%, and never falls as gains grow.
# variations: each fold's constants over the folds' mean, stretched to a jackknife's standard error.
chips: ['ascend910(cores=30,clock_mhz=900)', ascend910b1, ascend910b2, ascend910b3, ascend910b3(clock_mhz=1500),
  ascend910b3(clock_mhz=1650), ascend910b4]
times:
  '910':
    long elementwise: {low: 0.854, high: 1.393, rows: 60}
    matmul: {low: 0.727, high: 4.112, rows: 33}
    short elementwise: {low: 0.808, high: 1.689, rows: 247}
  910B:
    Triton: {low: 0.585, high: 1.189, rows: 23}
    decode attention: {low: 0.892, high: 2.12, rows: 10}
    long elementwise: {low: 0.796, high: 1.235, rows: 37}
    long matmul: {low: 0.903, high: 1.512, rows: 316}
    prefill attention: {low: 0.823, high: 1.822, rows: 35}
    quantised matmul: {low: 0.799, high: 1.716, rows: 27}
    reduction: {low: 1.197, high: 6.213, rows: 76}
    short elementwise: {low: 0.809, high: 3.237, rows: 132}
    short matmul: {low: 0.821, high: 1.792, rows: 211}
    transpose: {low: 1.107, high: 7.372, rows: 11}
gains:
  cube:
  - {least_gain: 1.005, holds: 0.43, sweeps: 12}
  - {least_gain: 1.02, holds: 0.43, sweeps: 11}
  - {least_gain: 1.05, holds: 0.61, sweeps: 12}
  - {least_gain: 1.1, holds: 0.81, sweeps: 8}
  - {least_gain: 1.2, holds: 0.93, sweeps: 19}
  - {least_gain: 1.5, holds: 0.98, sweeps: 24}
  vector:
  - {least_gain: 1.005, holds: 0.34, sweeps: 2}
  - {least_gain: 1.02, holds: 0.34, sweeps: 4}
  - {least_gain: 1.05, holds: 0.67, sweeps: 5}
  - {least_gain: 1.1, holds: 0.93, sweeps: 6}
  - {least_gain: 1.2, holds: 0.94, sweeps: 8}
  - {least_gain: 1.5, holds: 0.96, sweeps: 11}
variations:
  910B:
  - {dram_gb_per_s: 0.971, dram_write_gb_per_s: 0.982, l2_gb_per_s: 0.882, launch_us: 1.116, launch_per_core_us: 0.934,
    block_start_cycles: 1.01, contention_exponent: 1.119, l2.falloff: 1.647, l2.store_share: 1.166,
    load.start_cycles: 1.055, load.latency_cycles: 0.94, store.latency_cycles: 0.969, store.queue_cycles: 1.23,
    launch_per_cube_core_us: 0.989, cube_ramp_cycles: 1.036, flag_cycles: 0.938, cross_core_flag_cycles: 1.033,
    issue_cycles: 1.0, l2.warm_share: 0.992, l2.cold_store_share: 0.883, load.l2_rate: 1.011, nd2nz.rate: 1.08,
    nd2nz.float32_rate: 0.993, fixpipe.request_cycles: 0.876, mad.start_cycles: 0.665, l1.start_cycles: 1.015}
  - {dram_gb_per_s: 1.039, dram_write_gb_per_s: 0.997, l2_gb_per_s: 1.048, launch_us: 1.063, launch_per_core_us: 0.969,
    block_start_cycles: 0.791, contention_exponent: 1.2, l2.falloff: 1.355, l2.store_share: 1.261,
    load.start_cycles: 0.797, load.latency_cycles: 0.884, store.latency_cycles: 0.882, store.queue_cycles: 1.06,
    launch_per_cube_core_us: 0.983, cube_ramp_cycles: 1.503, flag_cycles: 0.978, cross_core_flag_cycles: 0.994,
    issue_cycles: 1.0, l2.warm_share: 1.036, l2.cold_store_share: 1.016, load.l2_rate: 1.029, nd2nz.rate: 0.994,
    nd2nz.float32_rate: 0.997, fixpipe.request_cycles: 0.878, mad.start_cycles: 1.085, l1.start_cycles: 1.077}
  - {dram_gb_per_s: 1.036, dram_write_gb_per_s: 0.927, l2_gb_per_s: 1.018, launch_us: 1.055, launch_per_core_us: 1.044,
    block_start_cycles: 0.909, contention_exponent: 0.907, l2.falloff: 0.808, l2.store_share: 0.719,
    load.start_cycles: 1.086, load.latency_cycles: 1.02, store.latency_cycles: 0.911, store.queue_cycles: 1.018,
    launch_per_cube_core_us: 1.082, cube_ramp_cycles: 0.939, flag_cycles: 0.947, cross_core_flag_cycles: 1.015,
    issue_cycles: 1.0, l2.warm_share: 1.032, l2.cold_store_share: 0.993, load.l2_rate: 0.964, nd2nz.rate: 0.992,
    nd2nz.float32_rate: 1.073, fixpipe.request_cycles: 0.928, mad.start_cycles: 1.095, l1.start_cycles: 0.932}
  - {dram_gb_per_s: 0.994, dram_write_gb_per_s: 1.017, l2_gb_per_s: 1.048, launch_us: 0.969, launch_per_core_us: 1.035,
    block_start_cycles: 1.062, contention_exponent: 0.865, l2.falloff: 0.894, l2.store_share: 1.035,
    load.start_cycles: 1.067, load.latency_cycles: 1.088, store.latency_cycles: 1.08, store.queue_cycles: 0.737,
    launch_per_cube_core_us: 1.004, cube_ramp_cycles: 0.892, flag_cycles: 0.848, cross_core_flag_cycles: 0.951,
    issue_cycles: 1.0, l2.warm_share: 0.935, l2.cold_store_share: 1.055, load.l2_rate: 1.004, nd2nz.rate: 0.964,
    nd2nz.float32_rate: 0.992, fixpipe.request_cycles: 0.903, mad.start_cycles: 1.07, l1.start_cycles: 0.985}
  - {dram_gb_per_s: 0.963, dram_write_gb_per_s: 1.083, l2_gb_per_s: 1.015, launch_us: 0.825, launch_per_core_us: 1.023,
    block_start_cycles: 1.296, contention_exponent: 0.949, l2.falloff: 0.621, l2.store_share: 0.914,
    load.start_cycles: 1.027, load.latency_cycles: 1.084, store.latency_cycles: 1.189, store.queue_cycles: 1.022,
    launch_per_cube_core_us: 0.947, cube_ramp_cycles: 0.766, flag_cycles: 1.358, cross_core_flag_cycles: 1.009,
    issue_cycles: 1.0, l2.warm_share: 1.009, l2.cold_store_share: 1.063, load.l2_rate: 0.993, nd2nz.rate: 0.974,
    nd2nz.float32_rate: 0.95, fixpipe.request_cycles: 1.552, mad.start_cycles: 1.182, l1.start_cycles: 0.997}
  '910':
  - {dram_gb_per_s: 0.94, dram_write_gb_per_s: 1.092, l2_gb_per_s: 1.0, launch_us: 0.885, launch_per_core_us: 0.802,
    block_start_cycles: 0.913, contention_exponent: 1.019, l2.falloff: 0.99, l2.store_share: 1.0,
    load.start_cycles: 0.854, load.latency_cycles: 1.081, store.latency_cycles: 1.02, store.queue_cycles: 1.184,
    load.request_cycles: 1.428, store.request_cycles: 1.139, store.start_cycles: 1.002}
  - {dram_gb_per_s: 1.005, dram_write_gb_per_s: 1.023, l2_gb_per_s: 1.0, launch_us: 1.408, launch_per_core_us: 1.402,
    block_start_cycles: 1.299, contention_exponent: 0.885, l2.falloff: 1.096, l2.store_share: 1.0,
    load.start_cycles: 1.251, load.latency_cycles: 0.558, store.latency_cycles: 1.059, store.queue_cycles: 1.001,
    load.request_cycles: 0.957, store.request_cycles: 0.847, store.start_cycles: 0.983}
  - {dram_gb_per_s: 1.059, dram_write_gb_per_s: 0.964, l2_gb_per_s: 1.0, launch_us: 0.837, launch_per_core_us: 0.929,
    block_start_cycles: 0.851, contention_exponent: 0.963, l2.falloff: 0.936, l2.store_share: 1.0,
    load.start_cycles: 1.03, load.latency_cycles: 1.273, store.latency_cycles: 0.9, store.queue_cycles: 0.971,
    load.request_cycles: 0.932, store.request_cycles: 1.023, store.start_cycles: 0.988}
  - {dram_gb_per_s: 0.834, dram_write_gb_per_s: 1.015, l2_gb_per_s: 1.0, launch_us: 1.135, launch_per_core_us: 0.952,
    block_start_cycles: 1.083, contention_exponent: 1.126, l2.falloff: 0.682, l2.store_share: 1.0,
    load.start_cycles: 1.055, load.latency_cycles: 1.097, store.latency_cycles: 1.065, store.queue_cycles: 0.966,
    load.request_cycles: 0.924, store.request_cycles: 1.02, store.start_cycles: 1.011}
  - {dram_gb_per_s: 1.197, dram_write_gb_per_s: 0.914, l2_gb_per_s: 1.0, launch_us: 0.845, launch_per_core_us: 1.005,
    block_start_cycles: 0.915, contention_exponent: 1.021, l2.falloff: 1.443, l2.store_share: 1.0,
    load.start_cycles: 0.862, load.latency_cycles: 1.187, store.latency_cycles: 0.966, store.queue_cycles: 0.901,
    load.request_cycles: 0.849, store.request_cycles: 0.994, store.start_cycles: 1.016}
