#pragma once

#include <cstddef>

/// The calls of `operator new` made so far on this thread.
std::size_t allocations();
