# Its bandwidths are not published, and are taken to be the 910B1's.
base: ascend910b1

constants:
  - basis: documented
    source: hicann/runtime, src/platform/platform_config/cann/Ascend910B4-1.ini
    values:
      cores: 20
      clock_mhz: 1500
      l2_bytes: 176160768
