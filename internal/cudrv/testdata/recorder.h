// A stand-in for NVIDIA's libraries, whose functions only describe the call that they got.
// Each takes its signature from the real header, so nothing here can share a mistake with the Go side.
#include <cublasLt.h>
#include <cuda.h>

#include <cstddef>
#include <string>
#include <type_traits>

static std::string last_call;
static int next_status;

extern "C" const char* recorded_call() { return last_call.c_str(); }
extern "C" void set_status(int status) { next_status = status; }

// What a pointer leads to is told by its size, unless it is opaque, untyped or bytes.
template <class T, class = void>
constexpr size_t known_size = 0;
template <class T>
constexpr size_t known_size<T, std::enable_if_t<!std::is_void_v<T> && (sizeof(T) > 1)>> = sizeof(T);

template <class T>
std::string describe(T value) {
  static_assert(!std::is_floating_point_v<T>);
  std::string text = " " + std::to_string(sizeof(T));
  if constexpr (std::is_pointer_v<T>) text += "*" + std::to_string(known_size<std::remove_pointer_t<T>>);
  return text + "=" + std::to_string((unsigned long long)value);
}

template <auto kFunction, class Result, class... Arguments>
Result record(Arguments... arguments) {
  last_call = std::to_string(sizeof(Result));
  ((last_call += describe(arguments)), ...);
  if constexpr (std::is_pointer_v<Result>) return "a name";
  else return Result(next_status);
}

template <auto kFunction, class Result, class... Arguments>
void* recorder(Result (*)(Arguments...)) { return (void*)&record<kFunction, Result, Arguments...>; }

#define TEXT(name) #name
#define EXPANDED(name) TEXT(name)

// The symbol resolves to a recorder of its own type. If the header maps it to a newer version, the build fails.
#define EXPORT(symbol)                                                                             \
  static_assert(sizeof(#symbol) == sizeof(EXPANDED(symbol)), #symbol " has a newer version");      \
  extern "C" void* resolve_##symbol() { return recorder<__LINE__>((decltype(&symbol))nullptr); }   \
  asm(".globl " #symbol "\n.type " #symbol ", @gnu_indirect_function\n.set " #symbol ", resolve_" #symbol);
