#pragma once

extern "C" int64_t mock_format;

namespace at_npu::native {
inline int64_t get_npu_format(const at::Tensor&) { return mock_format; }
}
