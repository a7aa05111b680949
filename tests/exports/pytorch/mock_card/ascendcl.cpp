// A mock of CANN's runtime. Device memory is the host's, and starts as NaN. The clock counts blocks,
// unless `on_launch` runs them and gives their time.
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <map>

static std::map<char*, size_t>& allocations = *new std::map<char*, size_t>;
static char the_stream;

extern "C" {

double (*on_launch)(const char* file, const char* function, int64_t blocks, const int64_t* words, int count);
double clock_ms;
int64_t mock_format = 2;

void mock_launch(const char* file, const char* function, int64_t blocks, void* stream, const int64_t* words, int count) {
  if (stream != &the_stream) abort();
  clock_ms += on_launch ? on_launch(file, function, blocks, words, count) / 1000 : blocks;
}

// The bytes from here to the end of its allocation.
int64_t mock_room(char* address) {
  auto next = allocations.upper_bound(address);
  if (next == allocations.begin()) return 0;
  --next;
  return next->first + next->second - address;
}

int aclrtMalloc(void** memory, size_t size, int) {
  *memory = malloc(size + 1);
  if (size < 1 << 20) memset(*memory, 0xFF, size);
  allocations[(char*)*memory] = size;
  return 0;
}

int aclrtFree(void* memory) { allocations.erase((char*)memory); free(memory); return 0; }
int aclrtCreateStream(void** stream) { *stream = &the_stream; return 0; }
int aclrtCreateEvent(double** event) { *event = new double; return 0; }
int aclrtRecordEvent(double* event, void*) { *event = clock_ms; return 0; }
int aclrtEventElapsedTime(float* ms, double* start, double* end) { *ms = *end - *start; return 0; }
int aclrtGetHardwareSyncAddr(void** address) { *address = (void*)0xFF75; return 0; }
int aclInit() { return 0; }
int aclFinalize() { return 0; }
int aclrtSetDevice() { return 0; }
int aclrtResetDevice() { return 0; }
int aclrtMemset() { return 0; }
int aclrtMemsetAsync() { return 0; }
int aclrtSynchronizeStream() { return 0; }
}
