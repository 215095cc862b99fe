// Describes a kernel's parameters to Python, and calls it with an array of argument pointers.
#pragma once
#include <type_traits>
#include <utility>

// The linker's marks for the two ends of the library that holds the kernel and its constants.
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[], _end[];

namespace emu {

struct Parameter { char kind; bool is_pointer, is_const; unsigned size; };
struct Entry {
  void (*call)(void**);
  const Parameter* parameters;
  size_t count;
  const char *image_start, *image_end;
};

template <class P>
constexpr Parameter describe_parameter() {
  using Target = std::remove_pointer_t<P>;
  using T = std::conditional_t<std::is_void_v<Target>, uint3, std::remove_cv_t<Target>>;
  // NumPy's letters for kinds of dtype.
  char kind = std::is_same_v<T, bool>       ? 'b'
              : std::is_floating_point_v<T> ? 'f'
              : std::is_signed_v<T>         ? 'i'
              : std::is_unsigned_v<T>       ? 'u'
                                            : 'V';
  return {kind, std::is_pointer_v<P>, std::is_const_v<Target>, sizeof(T)};
}

template <class... P, size_t... I>
[[gnu::no_sanitize_thread]] void unpack(void (*kernel)(P...), void** arguments,
                                        std::index_sequence<I...>) {
  kernel(*static_cast<P*>(arguments[I])...);
}

template <class... P>
constexpr Parameter kParameters[] = {describe_parameter<P>()..., {}};

template <auto kernel, class... P>
constexpr Entry describe(void (*)(P...)) {
  auto call = [](void** arguments) { unpack(kernel, arguments, std::index_sequence_for<P...>{}); };
  return {call, kParameters<P...>, sizeof...(P), __ehdr_start, _end};
}

}  // namespace emu
