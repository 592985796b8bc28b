#pragma once

#include <sstream>
#include <stdexcept>

namespace unmix {

/// Rejects a wrong call. The parts should name the argument, its value and what is allowed.
template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw std::invalid_argument(message.str());
}

}  // namespace unmix
