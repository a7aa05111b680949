base: ascend910b1

constants:
  - basis: documented
    source: hicann/runtime, src/platform/platform_config/cann/Ascend910B3.ini
    values:
      cores: 20
      clock_mhz: 1800
