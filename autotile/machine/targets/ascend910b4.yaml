base: ascend910b1

constants:
  - basis: documented
    source: hicann/runtime, src/platform/platform_config/cann/Ascend910B4.ini
    values:
      cores: 20
      l2_bytes: 100663296

  - basis: documented
    source: profiler traces in Ascend/msinsight; the platform file says 1500
    values:
      clock_mhz: 1650

  - basis: guessed
    source: half the memory and half the L2 of the other three, so half their bandwidth
    values:
      dram_gb_per_s: 800
      dram_write_gb_per_s: 550
      l2_gb_per_s: 2600
