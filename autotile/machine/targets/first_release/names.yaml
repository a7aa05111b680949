# What each generation's target had in the first release. Never edit these lists.

joint:
  constants:
    block_start_cycles clock_mhz col2img.latency_cycles col2img.slope contention_exponent cores
    cube_is_separate dram_gb_per_s dram_write_gb_per_s event_ids flag_cycles issue_cycles l0a_bytes
    l0b_bytes l0c.to_ub_rate l0c_bytes l1.latency_cycles l1.start_cycles l1.to_l0a_rate
    l1.to_l0b_rate l1.to_ub_rate l1_bytes l2.cold_store_share l2.falloff l2.store_share
    l2.warm_share l2_bytes l2_gb_per_s launch_per_core_us launch_us load.dram_rate load.l2_rate
    load.latency_cycles load.request_cycles load.start_cycles mad.latency_cycles mad.slope
    mad.start_cycles mask_write_is_barrier move.burst_cycles move.latency_cycles move.rate
    scalar_access_cycles scalar_block_stride_bits store.dram_rate store.l2_rate store.latency_cycles
    store.request_cycles store.start_cycles ub_bytes unary_repeat_stride_bits vabs.latency_cycles
    vabs.slope vadd.latency_cycles vadd.slope vadds.latency_cycles vadds.slope vand.latency_cycles
    vand.slope vaxpy.latency_cycles vaxpy.slope vcadd.float32_slope vcadd.latency_cycles vcadd.slope
    vcgadd.float32_slope vcgadd.latency_cycles vcgadd.slope vcgmax.float32_slope
    vcgmax.latency_cycles vcgmax.slope vcmax.latency_cycles vcmax.slope vcmp.latency_cycles
    vcmp.slope vconv.latency_cycles vconv.slope vdiv.latency_cycles vdiv.slope vector.least_cycles
    vector_cores_per_core vector_dup.latency_cycles vector_dup.slope vexp.float32_slope
    vexp.latency_cycles vexp.slope vextract.latency_cycles vextract.slope vln.float32_slope
    vln.latency_cycles vln.slope vmax.latency_cycles vmax.slope vmla.latency_cycles vmla.slope
    vmul.latency_cycles vmul.slope vmuls.latency_cycles vmuls.slope vnchwconv.latency_cycles
    vnchwconv.slope vrec.latency_cycles vrec.slope vsel.latency_cycles vsel.slope
    vsqrt.float32_slope vsqrt.latency_cycles vsqrt.slope vsub.latency_cycles vsub.slope
  dtypes: float16 float32 int32 int8 uint8 bool
  instructions:  # by their element types
    "":
      copy_cbuf_to_ubuf copy_gm_to_cbuf copy_gm_to_ubuf copy_ubuf_to_cbuf copy_ubuf_to_gm
      copy_ubuf_to_ubuf pipe_barrier set_atomic_none set_ctrl set_fcol2img set_flag set_fmatrix
      set_padding set_va_reg_sb set_vector_mask vconv_f162f32 vconv_f162s32a vconv_f162s32c
      vconv_f162s32f vconv_f162s32r vconv_f162s32z vconv_f162s8 vconv_f162s8a vconv_f162s8c
      vconv_f162s8f vconv_f162s8z vconv_f162u8 vconv_f162u8a vconv_f162u8c vconv_f162u8f
      vconv_f162u8z vconv_f322f16 vconv_f322f16o vconv_f322s32a vconv_f322s32c vconv_f322s32f
      vconv_f322s32r vconv_f322s32z vconv_s322f32 vconv_s82f16 vconv_u82f16 wait_flag
    "float16 int8 uint8":
      img2col_cbuf_to_ca img2col_cbuf_to_ub load_cbuf_to_ca load_cbuf_to_cb
    "float16":
      img2col_cbuf_to_cb vcgadd vcgmax vcgmin vcmax vcmin vextract vrelu
    "float16 int8":
      mad
    "float32 int32":
      copy_matrix_cc_to_ubuf
    "float16 float32":
      col2img vabs vadds vaxpy vcadd vcmp_eq vcmp_ge vcmp_gt vcmp_le vcmp_lt vcmp_ne vcmpv_eq
      vcmpv_ge vcmpv_gt vcmpv_le vcmpv_lt vcmpv_ne vdiv vexp vln vmadd vmla vmuls vrec vrsqrt vsel
      vsqrt
    "float16 float32 int32":
      vadd vmax vmin vmul vsub
    "uint16":
      vand vnot vor
    "float16 float32 int32 uint16":
      vector_dup
    "float16 uint16":
      scatter_vnchwconv_b16 vtranspose
  extra_operands: {}

separate:
  constants:
    block_start_cycles bt_bytes clock_mhz contention_exponent cores cube_is_separate dram_gb_per_s
    dram_write_gb_per_s event_ids fixpipe.request_cycles flag_cycles issue_cycles l0a_bytes
    l0b_bytes l0c_bytes l1.latency_cycles l1.start_cycles l1.to_bt_rate l1.to_l0a_rate
    l1.to_l0b_rate l1_bytes l2.cold_store_share l2.falloff l2.store_share l2.warm_share l2_bytes
    l2_gb_per_s launch_per_core_us launch_per_cube_core_us launch_us load.dram_rate load.l2_rate
    load.latency_cycles load.request_cycles load.start_cycles mad.float32_slope mad.latency_cycles
    mad.slope mad.start_cycles mask_write_is_barrier move.burst_cycles move.latency_cycles move.rate
    nd2nz.float32_rate nd2nz.rate scalar_access_cycles scalar_block_stride_bits store.dram_rate
    store.l2_rate store.latency_cycles store.request_cycles store.start_cycles ub_bytes
    unary_repeat_stride_bits vabs.latency_cycles vabs.slope vadd.latency_cycles vadd.slope
    vadds.latency_cycles vadds.slope vand.latency_cycles vand.slope vaxpy.latency_cycles vaxpy.slope
    vcadd.float32_slope vcadd.latency_cycles vcadd.slope vcgadd.float32_slope vcgadd.latency_cycles
    vcgadd.slope vcgmax.float32_slope vcgmax.latency_cycles vcgmax.slope vcmax.latency_cycles
    vcmax.slope vcmp.latency_cycles vcmp.slope vconv.latency_cycles vconv.slope vdiv.latency_cycles
    vdiv.slope vector.least_cycles vector_cores_per_core vector_dup.latency_cycles vector_dup.slope
    vexp.float32_slope vexp.latency_cycles vexp.slope vln.float32_slope vln.latency_cycles vln.slope
    vmax.latency_cycles vmax.slope vmla.latency_cycles vmla.slope vmul.latency_cycles vmul.slope
    vmuls.latency_cycles vmuls.slope vnchwconv.latency_cycles vnchwconv.slope vrec.latency_cycles
    vrec.slope vsel.latency_cycles vsel.slope vsqrt.float32_slope vsqrt.latency_cycles vsqrt.slope
    vsub.latency_cycles vsub.slope
  dtypes: float16 float32 bfloat16 int32 int8 uint8 bool
  instructions:  # by their element types
    "":
      copy_gm_to_cbuf copy_gm_to_ubuf copy_ubuf_to_gm copy_ubuf_to_ubuf pipe_barrier set_atomic_add
      set_atomic_bf16 set_atomic_f16 set_atomic_f32 set_atomic_none set_atomic_s32 set_atomic_s8
      set_flag set_fmatrix set_mask_norm set_nd_para set_padding set_va_reg_sb set_vector_mask
      vconv_bf162f32 vconv_bf162s32a vconv_bf162s32c vconv_bf162s32f vconv_bf162s32r vconv_bf162s32z
      vconv_f162f32 vconv_f162s32a vconv_f162s32c vconv_f162s32f vconv_f162s32r vconv_f162s32z
      vconv_f162s8 vconv_f162s8a vconv_f162s8c vconv_f162s8f vconv_f162s8r vconv_f162s8z
      vconv_f162u8 vconv_f162u8a vconv_f162u8c vconv_f162u8f vconv_f162u8r vconv_f162u8z
      vconv_f322bf16a vconv_f322bf16c vconv_f322bf16f vconv_f322bf16r vconv_f322bf16z vconv_f322f16
      vconv_f322f16a vconv_f322f16c vconv_f322f16f vconv_f322f16o vconv_f322f16r vconv_f322f16z
      vconv_f322f32a vconv_f322f32c vconv_f322f32f vconv_f322f32r vconv_f322f32z vconv_f322s32a
      vconv_f322s32c vconv_f322s32f vconv_f322s32r vconv_f322s32z vconv_s322f32 vconv_s322f32a
      vconv_s322f32c vconv_s322f32f vconv_s322f32r vconv_s322f32z vconv_s82f16 vconv_u82f16
      wait_flag
    "bool int8 uint8":
      copy_gm_to_ubuf_align_b8 copy_ubuf_to_gm_align_b8
    "bfloat16 float16 uint16":
      copy_gm_to_ubuf_align_b16 copy_ubuf_to_gm_align_b16
    "float32 int32":
      copy_gm_to_cbuf_multi_nd2nz_b32s copy_gm_to_ubuf_align_b32 copy_matrix_cc_to_gm
      copy_ubuf_to_gm_align_b32 scatter_vnchwconv_b32
    "int8 uint8":
      copy_gm_to_cbuf_multi_nd2nz_b8
    "bfloat16 float16":
      copy_gm_to_cbuf_multi_nd2nz_b16
    "bfloat16 float16 float32 int32 int8 uint8":
      load_cbuf_to_ca load_cbuf_to_ca_transpose load_cbuf_to_cb load_cbuf_to_cb_transpose
    "bfloat16 float16 float32 int8 uint8":
      img2colv2_cbuf_to_ca
    "bfloat16 float16 float32":
      img2colv2_cbuf_to_cb
    "float16 float32 int32":
      copy_cbuf_to_bt vadd vadds vcmpv_eq vmax vmaxs vmin vmins vmul vmuls vrelu vsub
    "bfloat16 float16 float32 int8":
      mad
    "float16 float32":
      vabs vaxpy vcadd vcgadd vcgmax vcgmin vcmax vcmin vcmp_eq vcmp_ge vcmp_gt vcmp_le vcmp_lt
      vcmp_ne vcmpv_ge vcmpv_gt vcmpv_le vcmpv_lt vcmpv_ne vdiv vexp vln vmadd vmla vrec vrsqrt vsel
      vsqrt
    "uint16":
      vand vnot vor
    "bfloat16 float16 float32 int32 uint16":
      vbrcb vector_dup
    "float16 uint16":
      scatter_vnchwconv_b16 vtranspose
  extra_operands:
    copy_ubuf_to_gm: byte_mode
    vsel: mode
    vcadd: mode
    vcmax: order
    vcmin: order
    load_cbuf_to_ca: dst_gap
    load_cbuf_to_cb: dst_gap
    mad: feat_offset smask_offset unit_flag k_align weight_offset from_bias
