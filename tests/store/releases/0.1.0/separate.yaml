# A target without a base, as release 0.1.0 takes it.
constants:
- basis: guessed
  source: ascend910b3 with 12 cores
  values: {cores: 12, vector_cores_per_core: 2, cube_is_separate: 1, clock_mhz: 1800, ub_bytes: 196608,
    l1_bytes: 524288, l0a_bytes: 65536, l0b_bytes: 65536, l0c_bytes: 131072, l2_bytes: 201326592,
    load.l2_rate: 110, store.dram_rate: 64, store.l2_rate: 64, event_ids: 8, unary_repeat_stride_bits: 12,
    scalar_block_stride_bits: 8, mask_write_is_barrier: 0, dram_gb_per_s: 1442.0, bt_bytes: 1024,
    load.dram_rate: 54.44, load.request_cycles: 4.654, store.request_cycles: 7.9, store.latency_cycles: 147.5,
    move.rate: 256, mad.slope: 1, mad.float32_slope: 2, vector.least_cycles: 3, vadd.slope: 1, vsub.slope: 1,
    vmul.slope: 1, vmax.slope: 1, vand.slope: 1, vdiv.slope: 4, vadds.slope: 1, vmuls.slope: 1, vaxpy.slope: 2,
    vmla.slope: 6, vabs.slope: 1, vexp.slope: 4, vexp.float32_slope: 2, vln.slope: 4, vln.float32_slope: 2,
    vsqrt.slope: 4, vsqrt.float32_slope: 2, vrec.slope: 1, vector_dup.slope: 1, vconv.slope: 1, vcmp.slope: 2,
    vsel.slope: 2, vcadd.slope: 7, vcadd.float32_slope: 3, vcmax.slope: 7, vcgadd.slope: 7, vcgadd.float32_slope: 1,
    vcgmax.slope: 7, vcgmax.float32_slope: 1, l1.to_l0a_rate: 256, l1.to_l0b_rate: 128, l1.to_bt_rate: 32,
    l1.latency_cycles: 28.55, issue_cycles: 1, fixpipe.request_cycles: 16.03, mad.latency_cycles: 6.184,
    vadd.latency_cycles: 32, vsub.latency_cycles: 31, vmul.latency_cycles: 32, vdiv.latency_cycles: 38,
    vmax.latency_cycles: 30, vadds.latency_cycles: 31, vmuls.latency_cycles: 33, vabs.latency_cycles: 29,
    vexp.latency_cycles: 37, vsqrt.latency_cycles: 39, vector_dup.latency_cycles: 24, vconv.latency_cycles: 32,
    vcmp.latency_cycles: 36, vsel.latency_cycles: 27, vcadd.latency_cycles: 46, vcgadd.latency_cycles: 38,
    vcgmax.latency_cycles: 31, vand.latency_cycles: 32, vaxpy.latency_cycles: 32, vmla.latency_cycles: 38,
    vln.latency_cycles: 37, vrec.latency_cycles: 29, vcmax.latency_cycles: 46, vnchwconv.slope: 2,
    vnchwconv.latency_cycles: 32, move.burst_cycles: 1, move.latency_cycles: 32, l2_gb_per_s: 4461.0,
    launch_per_core_us: 0.04, launch_us: 0.7263, launch_per_cube_core_us: 0.1499, block_start_cycles: 973.2,
    contention_exponent: 9.565, dram_write_gb_per_s: 1127.0, l2.falloff: 3.178, l2.warm_share: 0.9753,
    l2.store_share: 0.8105, l2.cold_store_share: 0.7832, load.start_cycles: 34.2, load.latency_cycles: 411.1,
    store.start_cycles: 35.95, nd2nz.rate: 93.46, nd2nz.float32_rate: 47.55, flag_cycles: 15.39, scalar_access_cycles: 10,
    l1.start_cycles: 2.126, mad.start_cycles: 10.74}
dtypes: [float16, float32, bfloat16, int32, int8, uint8, bool]
instructions:
  ? set_flag wait_flag pipe_barrier set_vector_mask set_va_reg_sb set_atomic_none set_mask_norm set_atomic_add
    set_atomic_f16 set_atomic_f32 set_atomic_bf16 set_atomic_s32 set_atomic_s8 copy_gm_to_ubuf copy_ubuf_to_gm
    copy_ubuf_to_ubuf set_fmatrix set_padding set_nd_para copy_gm_to_cbuf vconv_f162f32 vconv_bf162f32
    vconv_s82f16 vconv_u82f16 vconv_f322f16 vconv_f322f16r vconv_f322f16a vconv_f322f16f vconv_f322f16c
    vconv_f322f16z vconv_f322f16o vconv_f322bf16r vconv_f322bf16a vconv_f322bf16f vconv_f322bf16c
    vconv_f322bf16z vconv_f162s8 vconv_f162s8r vconv_f162s8a vconv_f162s8f vconv_f162s8c vconv_f162s8z
    vconv_f162u8 vconv_f162u8r vconv_f162u8a vconv_f162u8f vconv_f162u8c vconv_f162u8z vconv_f162s32r
    vconv_f162s32a vconv_f162s32f vconv_f162s32c vconv_f162s32z vconv_f322s32r vconv_f322s32a vconv_f322s32f
    vconv_f322s32c vconv_f322s32z vconv_bf162s32r vconv_bf162s32a vconv_bf162s32f vconv_bf162s32c
    vconv_bf162s32z vconv_s322f32 vconv_s322f32r vconv_s322f32a vconv_s322f32f vconv_s322f32c vconv_s322f32z
    vconv_f322f32r vconv_f322f32a vconv_f322f32f vconv_f322f32c vconv_f322f32z
  : []
  copy_gm_to_ubuf_align_b8 copy_ubuf_to_gm_align_b8: [bool, int8, uint8]
  copy_gm_to_ubuf_align_b16 copy_ubuf_to_gm_align_b16: [bfloat16, float16, uint16]
  ? copy_gm_to_ubuf_align_b32 copy_ubuf_to_gm_align_b32 copy_gm_to_cbuf_multi_nd2nz_b32s copy_matrix_cc_to_gm
    scatter_vnchwconv_b32
  : [float32, int32]
  copy_gm_to_cbuf_multi_nd2nz_b8: [int8, uint8]
  copy_gm_to_cbuf_multi_nd2nz_b16: [bfloat16, float16]
  load_cbuf_to_ca load_cbuf_to_cb load_cbuf_to_ca_transpose load_cbuf_to_cb_transpose: [bfloat16,
    float16, float32, int32, int8, uint8]
  img2colv2_cbuf_to_ca: [bfloat16, float16, float32, int8, uint8]
  img2colv2_cbuf_to_cb: [bfloat16, float16, float32]
  copy_cbuf_to_bt vadd vsub vmul vmax vmin vadds vmuls vmaxs vmins vrelu vcmpv_eq: [float16, float32,
    int32]
  mad: [bfloat16, float16, float32, int8]
  ? vdiv vaxpy vabs vexp vln vsqrt vrec vrsqrt vsel vcadd vcmax vcmin vcgadd vcgmax vcgmin vcmp_eq
    vcmp_ne vcmp_lt vcmp_gt vcmp_le vcmp_ge vcmpv_ne vcmpv_lt vcmpv_gt vcmpv_le vcmpv_ge vmla vmadd
  : [float16, float32]
  vand vor vnot: [uint16]
  vector_dup vbrcb: [bfloat16, float16, float32, int32, uint16]
  scatter_vnchwconv_b16 vtranspose: [float16, uint16]
extra_operands:
  copy_ubuf_to_gm: [byte_mode]
  vsel: [mode]
  vcadd: [mode]
  vcmax: [order]
  vcmin: [order]
  load_cbuf_to_ca: [dst_gap]
  load_cbuf_to_cb: [dst_gap]
  mad: [feat_offset, smask_offset, unit_flag, k_align, weight_offset, from_bias]
