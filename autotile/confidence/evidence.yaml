# Written by benchmarks/confidence.py. Each prediction is by a fit that had not seen its shape.
# times: the middle 80% of measured / modelled. A whole sweep weighs as one row.
# gains: of a sweep's pairs of tilings with such a modelled gain, the share that the chip puts in
#   that order. It is the mean over the sweeps and one more at 50%, and never falls as gains grow.
# variations: each fold's constants over the folds' mean, stretched to a jackknife's standard error.
chips: ['ascend910(cores=30,clock_mhz=900)', ascend910b1, ascend910b2, ascend910b3, ascend910b3(clock_mhz=1500),
  ascend910b3(clock_mhz=1650), ascend910b4]
times:
  '910':
    long elementwise: {low: 0.81, high: 1.326, rows: 84}
    matmul: {low: 0.717, high: 4.017, rows: 33}
    short elementwise: {low: 0.787, high: 1.629, rows: 321}
  910B:
    Triton: {low: 0.605, high: 1.194, rows: 37}
    decode attention: {low: 0.892, high: 1.533, rows: 32}
    grouped matmul: {low: 0.918, high: 2.267, rows: 11}
    long elementwise: {low: 0.773, high: 1.194, rows: 37}
    long matmul: {low: 0.905, high: 1.628, rows: 328}
    prefill attention: {low: 0.848, high: 1.845, rows: 45}
    quantised matmul: {low: 0.823, high: 1.943, rows: 35}
    reduction: {low: 1.323, high: 6.868, rows: 82}
    short elementwise: {low: 0.89, high: 3.398, rows: 132}
    short matmul: {low: 0.851, high: 1.893, rows: 240}
    transpose: {low: 1.26, high: 7.623, rows: 14}
gains:
  cube:
  - {least_gain: 1.005, holds: 0.46, sweeps: 12}
  - {least_gain: 1.02, holds: 0.46, sweeps: 9}
  - {least_gain: 1.05, holds: 0.62, sweeps: 10}
  - {least_gain: 1.1, holds: 0.73, sweeps: 9}
  - {least_gain: 1.2, holds: 0.94, sweeps: 19}
  - {least_gain: 1.5, holds: 0.98, sweeps: 24}
  vector:
  - {least_gain: 1.005, holds: 0.54, sweeps: 4}
  - {least_gain: 1.02, holds: 0.54, sweeps: 5}
  - {least_gain: 1.05, holds: 0.54, sweeps: 3}
  - {least_gain: 1.1, holds: 0.83, sweeps: 8}
  - {least_gain: 1.2, holds: 0.95, sweeps: 9}
  - {least_gain: 1.5, holds: 0.96, sweeps: 11}
variations:
  910B:
  - {dram_gb_per_s: 0.962, dram_write_gb_per_s: 0.996, l2_gb_per_s: 0.985, launch_per_core_us: 1.016,
    contention_exponent: 1.019, l2.falloff: 1.977, load.start_cycles: 0.988, load.latency_cycles: 0.969,
    store.latency_cycles: 1.258, store.queue_cycles: 1.001, launch_per_cube_core_us: 1.09, l2.store_share: 1.005,
    l2.cold_store_share: 0.894, load.l2_rate: 0.976, nd2nz.rate: 0.988, nd2nz.float32_rate: 0.975,
    fixpipe.request_cycles: 0.848}
  - {dram_gb_per_s: 1.007, dram_write_gb_per_s: 1.054, l2_gb_per_s: 1.004, launch_per_core_us: 0.832,
    contention_exponent: 1.06, l2.falloff: 1.551, load.start_cycles: 1.0, load.latency_cycles: 1.01,
    store.latency_cycles: 0.917, store.queue_cycles: 1.132, launch_per_cube_core_us: 1.119, l2.store_share: 1.42,
    l2.cold_store_share: 1.035, load.l2_rate: 0.998, nd2nz.rate: 1.075, nd2nz.float32_rate: 1.014,
    fixpipe.request_cycles: 0.953}
  - {dram_gb_per_s: 1.036, dram_write_gb_per_s: 0.909, l2_gb_per_s: 1.004, launch_per_core_us: 1.06,
    contention_exponent: 0.923, l2.falloff: 0.649, load.start_cycles: 1.069, load.latency_cycles: 0.971,
    store.latency_cycles: 1.275, store.queue_cycles: 0.972, launch_per_cube_core_us: 0.961, l2.store_share: 0.755,
    l2.cold_store_share: 0.989, load.l2_rate: 0.971, nd2nz.rate: 1.015, nd2nz.float32_rate: 1.068,
    fixpipe.request_cycles: 0.93}
  - {dram_gb_per_s: 1.007, dram_write_gb_per_s: 0.977, l2_gb_per_s: 1.004, launch_per_core_us: 1.089,
    contention_exponent: 1.012, l2.falloff: 0.756, load.start_cycles: 0.959, load.latency_cycles: 1.058,
    store.latency_cycles: 0.768, store.queue_cycles: 0.919, launch_per_cube_core_us: 0.938, l2.store_share: 1.001,
    l2.cold_store_share: 1.057, load.l2_rate: 1.005, nd2nz.rate: 0.958, nd2nz.float32_rate: 0.967,
    fixpipe.request_cycles: 0.943}
  - {dram_gb_per_s: 0.989, dram_write_gb_per_s: 1.072, l2_gb_per_s: 1.004, launch_per_core_us: 1.025,
    contention_exponent: 0.991, l2.falloff: 0.665, load.start_cycles: 0.987, load.latency_cycles: 0.994,
    store.latency_cycles: 0.886, store.queue_cycles: 0.988, launch_per_cube_core_us: 0.909, l2.store_share: 0.927,
    l2.cold_store_share: 1.034, load.l2_rate: 1.051, nd2nz.rate: 0.968, nd2nz.float32_rate: 0.979,
    fixpipe.request_cycles: 1.411}
  '910':
  - {dram_gb_per_s: 0.988, dram_write_gb_per_s: 1.03, l2_gb_per_s: 1.0, launch_per_core_us: 0.824,
    contention_exponent: 1.018, l2.falloff: 1.0, load.start_cycles: 0.765, load.latency_cycles: 1.098,
    store.latency_cycles: 1.078, store.queue_cycles: 1.182, launch_us: 0.888, block_start_cycles: 0.925,
    load.request_cycles: 1.449, store.request_cycles: 1.101}
  - {dram_gb_per_s: 0.944, dram_write_gb_per_s: 1.066, l2_gb_per_s: 1.0, launch_per_core_us: 1.245,
    contention_exponent: 0.826, l2.falloff: 1.0, load.start_cycles: 1.326, load.latency_cycles: 0.718,
    store.latency_cycles: 1.0, store.queue_cycles: 1.028, launch_us: 1.246, block_start_cycles: 1.147,
    load.request_cycles: 0.968, store.request_cycles: 0.908}
  - {dram_gb_per_s: 1.025, dram_write_gb_per_s: 0.96, l2_gb_per_s: 1.0, launch_per_core_us: 1.018,
    contention_exponent: 1.026, l2.falloff: 1.0, load.start_cycles: 1.06, load.latency_cycles: 1.095,
    store.latency_cycles: 0.955, store.queue_cycles: 0.934, launch_us: 0.872, block_start_cycles: 0.924,
    load.request_cycles: 0.903, store.request_cycles: 0.984}
  - {dram_gb_per_s: 0.938, dram_write_gb_per_s: 1.075, l2_gb_per_s: 1.0, launch_per_core_us: 1.023,
    contention_exponent: 1.139, l2.falloff: 1.0, load.start_cycles: 1.133, load.latency_cycles: 0.88,
    store.latency_cycles: 1.118, store.queue_cycles: 0.933, launch_us: 1.293, block_start_cycles: 1.261,
    load.request_cycles: 0.885, store.request_cycles: 0.988}
  - {dram_gb_per_s: 1.115, dram_write_gb_per_s: 0.882, l2_gb_per_s: 1.0, launch_per_core_us: 0.937,
    contention_exponent: 1.018, l2.falloff: 1.0, load.start_cycles: 0.821, load.latency_cycles: 1.315,
    store.latency_cycles: 0.869, store.queue_cycles: 0.945, launch_us: 0.802, block_start_cycles: 0.81,
    load.request_cycles: 0.891, store.request_cycles: 1.028}
