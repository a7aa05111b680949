base: ascend910

constants:
  - basis: documented
    source: hicann/runtime, src/platform/platform_config/cann/Ascend910ProA.ini
    values:
      cores: 32
      clock_mhz: 1100
