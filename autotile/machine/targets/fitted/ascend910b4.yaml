base: ascend910b4
constants:
- basis: fitted
  source: the fit of docs/accuracy.md, on 1405 rows
  values:
    dram_gb_per_s: 761.9
    dram_write_gb_per_s: 520.1
    l2_gb_per_s: 2736.0
