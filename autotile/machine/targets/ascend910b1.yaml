# Ascend 910B1 (Atlas A2): each cube core has two vector cores beside it.
# docs/targets.md explains the format and every constant.

constants:
  - basis: documented
    source: hicann/runtime, src/platform/platform_config/cann/Ascend910B1.ini
    values:
      cores: 24
      vector_cores_per_core: 2
      cube_is_separate: 1
      clock_mhz: 1850
      ub_bytes: 196608
      l1_bytes: 524288
      l0a_bytes: 65536
      l0b_bytes: 65536
      l0c_bytes: 131072
      l2_bytes: 201326592
      load: {l2_rate: 110}
      store: {dram_rate: 64, l2_rate: 64}

  - basis: documented
    source: Huawei's CCE intrinsic manual, sections 6.3 and 6.6
    values:
      event_ids: 8
      unary_repeat_stride_bits: 12
      scalar_block_stride_bits: 8
      mask_write_is_barrier: 0

  - basis: documented
    source: Huawei's Ascend C guide, sections 2.6.3.2 and 3.8.5
    values:
      dram_gb_per_s: 1600
      bt_bytes: 1024

  - basis: documented
    source: hicann/asc-devkit, the API reference's pages on the fixpipe's quantisation
    values:
      fb_bytes: 2048

  - basis: documented
    source: >-
      Ascend/mskpp, csrc/prof_data/resource910b.cpp: sustained costs on one core. Where two sources
      take 2 cycles there, that is the bank conflict, which is modelled apart.
    values:
      load: {dram_rate: 46, request_cycles: 4.3}
      store: {request_cycles: 7.9, latency_cycles: 160}
      move: {rate: 256}
      mad: {slope: 1, float32_slope: 2}
      vector: {least_cycles: 3}
      vadd: {slope: 1}
      vsub: {slope: 1}
      vmul: {slope: 1}
      vmax: {slope: 1}
      vand: {slope: 1}
      vdiv: {slope: 4}
      vadds: {slope: 1}
      vmuls: {slope: 1}
      vaxpy: {slope: 2}
      vmla: {slope: 6}
      vabs: {slope: 1}
      vexp: {slope: 4, float32_slope: 2}
      vln: {slope: 4, float32_slope: 2}
      vsqrt: {slope: 4, float32_slope: 2}
      vrec: {slope: 1}
      vector_dup: {slope: 1}
      vconv: {slope: 1}
      vcmp: {slope: 2}
      vsel: {slope: 2}
      vcadd: {slope: 7, float32_slope: 3}
      vcmax: {slope: 7}
      vcgadd: {slope: 7, float32_slope: 1}
      vcgmax: {slope: 7, float32_slope: 1}
      vcpadd: {slope: 1}
      vcmpvs: {slope: 1}
      vcopy: {slope: 1}
      vshl: {slope: 1}
      vgather: {slope: 24, float32_slope: 12}
      vreducev2: {slope: 14}

  - basis: documented
    source: mirror-cann/asc-devkit, tests/perf/load_data_perf
    values:
      l1: {to_l0a_rate: 256, to_l0b_rate: 128, to_bt_rate: 32, latency_cycles: 28}

  - basis: documented
    source: >-
      hw-native-sys/pto-isa, include/pto/costmodel (arch_config.hpp, a2a3/cce_costmodel); a latency
      is its head plus its tail
    values:
      issue_cycles: 1
      fixpipe: {request_cycles: 12.6}
      mad: {latency_cycles: 6}
      vadd: {latency_cycles: 32}
      vsub: {latency_cycles: 31}
      vmul: {latency_cycles: 32}
      vdiv: {latency_cycles: 38}
      vmax: {latency_cycles: 30}
      vadds: {latency_cycles: 31}
      vmuls: {latency_cycles: 33}
      vabs: {latency_cycles: 29}
      vexp: {latency_cycles: 37}
      vsqrt: {latency_cycles: 39}
      vector_dup: {latency_cycles: 24}
      vconv: {latency_cycles: 32}
      vcmp: {latency_cycles: 36}
      vsel: {latency_cycles: 27}
      vcadd: {latency_cycles: 46}
      vcgadd: {latency_cycles: 38}
      vcgmax: {latency_cycles: 31}

  - basis: guessed
    source: the most similar instruction
    values:
      vand: {latency_cycles: 32}
      vaxpy: {latency_cycles: 32}
      vmla: {latency_cycles: 38}
      vln: {latency_cycles: 37}
      vrec: {latency_cycles: 29}
      vcmax: {latency_cycles: 46}
      vcpadd: {latency_cycles: 38}
      vcmpvs: {latency_cycles: 36}
      vcopy: {latency_cycles: 24}
      vshl: {latency_cycles: 31}
      vgather: {latency_cycles: 32}
      vreducev2: {latency_cycles: 32}
      set_cmpmask: {slope: 1, latency_cycles: 24}
      vnchwconv: {slope: 2, latency_cycles: 32}
      move: {burst_cycles: 1, latency_cycles: 32}

  - basis: guessed
    source: mskpp's 16 cycles for a merge of lists whose length it does not give, taken as 32 records
    values:
      vbitsort: {slope: 16, latency_cycles: 32}
      vmrgsort: {slope: 16, latency_cycles: 32}

  - basis: guessed
    source: the vendor's quoted L2 peak, which names no sub-model
    values:
      l2_gb_per_s: 5200

  - basis: fitted
    source: >-
      a line through task time minus core time of short kernels in public Atlas A2 profiler traces
      (0.5 us on one core, 2.2 us on 25 to 48)
    values:
      launch_us: 0.55
      launch_per_core_us: 0.04

  - basis: fitted
    source: >-
      what the shortest public matmul (3.2 us), and a traced one's task time minus core time, leave
      beside the other costs of launching
    values:
      launch_cube_us: 1.5

  - basis: fitted
    source: TileLang's exp on 48 and on 192 blocks, where each further round takes about 0.4 us
    values:
      block_start_cycles: 700

  - basis: guessed
    source: half of what a fit to the vendor's kernels gives, since those have overheads of their own
    values:
      cube_ramp_cycles: 5500

  - basis: guessed
    source: first estimates from public profiler traces and the vendor's copy examples
    values:
      launch_per_cube_core_us: 0.06
      contention_exponent: 10
      dram_write_gb_per_s: 1100
      l2: {falloff: 2.5, warm_share: 1, store_share: 1, cold_store_share: 0.7}
      load: {start_cycles: 35, latency_cycles: 350}
      store: {start_cycles: 35, queue_cycles: 40}
      nd2nz: {rate: 90, float32_rate: 60}

  - basis: guessed
    source: nothing is published
    values:
      flag_cycles: 15
      cross_core_flag_cycles: 200
      scalar_access_cycles: 10
      scalar_float_cycles: 4
      scalar_global_cycles: 100
      l1: {start_cycles: 2, to_fb_rate: 32, fill_rate: 256}
      mad: {start_cycles: 10}

dtypes: [float16, float32, bfloat16, int32, int8, uint8, bool]

# From the intrinsic lists of the platform file, and the CCE manual. An empty list means any type.
instructions:
  set_flag wait_flag pipe_barrier set_vector_mask set_va_reg_sb set_atomic_none set_mask_norm: []
  set_mask_count set_ctrl set_mov_pad_val: []
  set_atomic_add set_atomic_f16 set_atomic_f32 set_atomic_bf16 set_atomic_s32 set_atomic_s8: []
  set_atomic_max set_atomic_min set_atomic_s16 set_cmpmask: []
  copy_gm_to_ubuf copy_ubuf_to_gm copy_ubuf_to_ubuf: []
  copy_gm_to_ubuf_align_b8 copy_ubuf_to_gm_align_b8: [int8, uint8, bool]
  copy_gm_to_ubuf_align_b16 copy_ubuf_to_gm_align_b16: [float16, bfloat16, uint16]
  copy_gm_to_ubuf_align_b32 copy_ubuf_to_gm_align_b32: [float32, int32, uint32]
  set_fmatrix set_padding set_l1_3d_size set_nd_para copy_gm_to_cbuf: []
  set_fmatrix_b copy_cbuf_to_gm: []
  create_cbuf_matrix: [float16, bfloat16, uint32]
  copy_gm_to_cbuf_multi_nd2nz_b8: [int8, uint8]
  copy_gm_to_cbuf_multi_nd2nz_b16: [float16, bfloat16, int16, uint16]
  copy_gm_to_cbuf_multi_nd2nz_b32s: [float32, int32, uint32]
  load_cbuf_to_ca load_cbuf_to_cb: [float16, bfloat16, float32, int32, int8, uint8]
  load_cbuf_to_ca_transpose load_cbuf_to_cb_transpose: [float16, bfloat16, float32, int32, int8, uint8]
  img2colv2_cbuf_to_ca: [float16, bfloat16, float32, int8, uint8]
  img2colv2_cbuf_to_cb: [float16, bfloat16, float32]
  copy_cbuf_to_bt: [float16, float32, int32]
  mad: [float16, bfloat16, float32, int8]
  copy_matrix_cc_to_gm: [float32, int32]
  copy_cbuf_to_fbuf set_quant_pre set_fpc: []
  set_ffts_base_addr ffts_cross_core_sync wait_flag_dev: []
  vadd vsub vmul vmax vmin vadds vmuls vmaxs vmins: [float16, float32, int32, int16]
  vrelu vcmpv_eq vcmpvs_eq: [float16, float32, int32]
  vdiv vaxpy vabs vexp vln vsqrt vrec vrsqrt vsel: [float16, float32]
  vcadd vcmax vcmin vcgadd vcgmax vcgmin vcpadd: [float16, float32]
  vcmp_eq vcmp_ne vcmp_lt vcmp_gt vcmp_le vcmp_ge: [float16, float32]
  vcmpv_ne vcmpv_lt vcmpv_gt vcmpv_le vcmpv_ge: [float16, float32]
  vcmpvs_ne vcmpvs_lt vcmpvs_gt vcmpvs_le vcmpvs_ge vbitsort vmrgsort4: [float16, float32]
  vcopy vshl vshr: [int16, uint16, int32, uint32]
  vgather vreducev2: [uint16, uint32]
  vand vor vnot: [uint16]
  vector_dup vbrcb: [float16, bfloat16, float32, int32, int16, uint16, uint32]
  vmla vmadd: [float16, float32]
  scatter_vnchwconv_b16 vtranspose: [float16, uint16]
  scatter_vnchwconv_b32: [float32, int32, uint32]
  scatter_vnchwconv_b8: [int8, uint8]
  vconv_f162f32 vconv_bf162f32 vconv_s82f16 vconv_u82f16: []
  vconv_f322f16 vconv_f322f16r vconv_f322f16a vconv_f322f16f vconv_f322f16c vconv_f322f16z: []
  vconv_f322f16o: []
  vconv_f322bf16r vconv_f322bf16a vconv_f322bf16f vconv_f322bf16c vconv_f322bf16z: []
  vconv_f162s8 vconv_f162s8r vconv_f162s8a vconv_f162s8f vconv_f162s8c vconv_f162s8z: []
  vconv_f162u8 vconv_f162u8r vconv_f162u8a vconv_f162u8f vconv_f162u8c vconv_f162u8z: []
  vconv_f162s32r vconv_f162s32a vconv_f162s32f vconv_f162s32c vconv_f162s32z: []
  vconv_f322s32r vconv_f322s32a vconv_f322s32f vconv_f322s32c vconv_f322s32z: []
  vconv_bf162s32r vconv_bf162s32a vconv_bf162s32f vconv_bf162s32c vconv_bf162s32z: []
  vconv_s322f32 vconv_s322f32r vconv_s322f32a vconv_s322f32f vconv_s322f32c vconv_s322f32z: []
  vconv_f322f32r vconv_f322f32a vconv_f322f32f vconv_f322f32c vconv_f322f32z: []
  vconv_f322s64r vconv_f322s64a vconv_f322s64f vconv_f322s64c vconv_f322s64z: []
  vconv_s642f32r vconv_s642f32a vconv_s642f32f vconv_s642f32c vconv_s642f32z: []
  vconv_f322s16r vconv_f322s16a vconv_f322s16f vconv_f322s16c vconv_f322s16z: []
  vconv_f162s16r vconv_f162s16a vconv_f162s16f vconv_f162s16c vconv_f162s16z: []
  vconv_s162f16r vconv_s162f16a vconv_s162f16f vconv_s162f16c vconv_s162f16z: []
  vconv_s162f16 vconv_s162f32 vconv_s322s16 vconv_s322s64 vconv_s642s32: []

extra_operands:
  copy_ubuf_to_gm: [byte_mode]
  vsel vcadd: [mode]
  vcmax vcmin: [order]
  load_cbuf_to_ca load_cbuf_to_cb: [dst_gap]
  mad: [feat_offset, smask_offset, unit_flag, k_align, weight_offset, from_bias]
