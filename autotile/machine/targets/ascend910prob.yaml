base: ascend910

constants:
  - basis: documented
    source: hicann/runtime, src/platform/platform_config/cann/Ascend910ProB.ini
    values:
      cores: 30
      clock_mhz: 1150
