#pragma once

#include <filesystem>

namespace unmix {

/// Replaces a file so that, whenever the process or the machine stops, it is as it was or complete.
/// Write to `path()`, and then call `commit`. A failure throws `std::filesystem::filesystem_error`.
///
/// The draft lies in a hidden folder that is named after the target. So the next write clears what
/// a killed process left, and two writers of one file take turns.
class Draft {
 public:
  explicit Draft(const std::filesystem::path& target);
  ~Draft() { close(); }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  const std::filesystem::path& path() const { return path_; }

  /// Any other files that were written beside the draft arrive first, and may replace nothing.
  void commit();
  /// Removes whatever was not committed.
  void close() noexcept;

 private:
  std::filesystem::path given_;
  std::filesystem::path target_;
  std::filesystem::path path_;
  int folder_ = -1;
};

}  // namespace unmix
