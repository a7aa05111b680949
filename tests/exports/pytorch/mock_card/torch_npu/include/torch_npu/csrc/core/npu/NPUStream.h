// A mock of torch_npu: the stream, and the least that PyTorch needs of a device. All of it is in
// this header, so that PyTorch's own are compiled only once.
#pragma once

#include <ATen/EmptyTensor.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/from_blob.h>
#include <torch/library.h>

extern "C" int aclrtMalloc(void**, size_t, int), aclrtFree(void*), aclrtCreateStream(void**);

namespace c10_npu {

struct NPUStream {
  void* stream(bool) { void* handle; aclrtCreateStream(&handle); return handle; }
};
inline NPUStream getCurrentNPUStream() { return {}; }

static struct : c10::Allocator {
  c10::DataPtr allocate(size_t size) override {
    void* memory;
    aclrtMalloc(&memory, size, 0);
    return {memory, memory, [](void* memory) { aclrtFree(memory); }, {c10::kPrivateUse1, 0}};
  }
  void copy_data(void* to, const void* from, size_t size) const override { default_copy_data(to, from, size); }
} allocator;

static const c10::DispatchKeySet keys(c10::DispatchKey::PrivateUse1);
template <class T> using Maybe = std::optional<T>;

static at::Tensor empty(at::IntArrayRef shape, Maybe<at::ScalarType> dtype, Maybe<at::Layout>,
                        Maybe<at::Device>, Maybe<bool>, Maybe<at::MemoryFormat> format) {
  return at::detail::empty_generic(shape, &allocator, keys, dtype.value_or(at::kFloat), format);
}

static at::Tensor empty_strided(at::IntArrayRef shape, at::IntArrayRef strides, Maybe<at::ScalarType> dtype,
                                Maybe<at::Layout>, Maybe<at::Device>, Maybe<bool>) {
  return at::detail::empty_strided_generic(shape, strides, &allocator, keys, dtype.value_or(at::kFloat));
}

static at::Tensor on_cpu(const at::Tensor& tensor) {
  return at::from_blob(tensor.data_ptr(), tensor.sizes(), tensor.strides(), at::dtype(tensor.scalar_type()));
}

static at::Tensor copy_from(const at::Tensor& from, const at::Tensor& to, bool) {
  on_cpu(to).copy_(on_cpu(from));
  return to;
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  m.impl("empty.memory_format", empty);
  m.impl("empty_strided", empty_strided);
  m.impl("_copy_from", copy_from);
  m.impl("as_strided", at::native::as_strided_tensorimpl);
}

}  // namespace c10_npu
