base: ascend910b1

constants:
  - basis: documented
    source: hicann/runtime, src/platform/platform_config/cann/Ascend910B2.ini
    values:
      cores: 24
      clock_mhz: 1800
