// What the mock compiler makes of `function<<<blocks, nullptr, stream>>>(arguments)`.
#include <type_traits>

extern "C" void mock_launch(const char*, const char*, int64_t, void*, const int64_t*, int);

template <class T> struct Address : gm_pointer<T> {
  Address(void* address) : word((int64_t)address) {}
  int64_t word;
};

template <class T> int64_t word_of(Address<T> address) { return address.word; }
inline int64_t word_of(int64_t scalar) { return scalar; }

template <class Function> struct MockLaunch {
  const char *file, *function;
  int64_t blocks;
  void* stream;

  template <class... Arguments> void operator()(Arguments... arguments) {
    static_assert(std::is_invocable_v<Function, Arguments...>);
    const int64_t words[] = {word_of(arguments)...};
    mock_launch(file, function, blocks, stream, words, sizeof...(arguments));
  }
};
