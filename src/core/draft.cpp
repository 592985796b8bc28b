#include "unmix/draft.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "core/refuse.h"

namespace unmix {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(const fs::path& path, int cause) {
  throw fs::filesystem_error("cannot write", path, {cause, std::generic_category()});
}

/// Returns 0, or why it failed. Some file systems cannot flush at all, which is no failure.
int flush_to_disk(const fs::path& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const int cause = file >= 0 && fsync(file) == 0 ? 0 : errno;
  if (file >= 0) close(file);
  return cause == EINVAL || cause == ENOTSUP ? 0 : cause;
}

/// Whether another user put the folder there, as anyone can in a shared one such as /tmp.
bool is_foreign(const struct stat& status, const fs::path& folder) {
  const fs::perms parent = fs::status(folder.parent_path()).permissions();
  return status.st_uid != geteuid() && (parent & fs::perms::sticky_bit) != fs::perms::none;
}

/// Makes or takes over the folder. Returns its descriptor, which holds the lock, or -1.
int claim(const fs::path& folder) {
  while (mkdir(folder.c_str(), 0700) == 0 || errno == EEXIST) {
    const int opened = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (opened < 0 && errno == ENOENT) continue;
    if (opened < 0) return -1;
    // Where there are no locks, as on some clusters, it goes on without one.
    const bool interrupted = flock(opened, LOCK_EX) != 0 && errno == EINTR;
    struct stat held {};
    struct stat named {};
    // The writer before may have removed it meanwhile.
    if (!interrupted && fstat(opened, &held) == 0 && lstat(folder.c_str(), &named) == 0 &&
        held.st_ino == named.st_ino) {
      if (!is_foreign(held, folder)) return opened;
      close(opened);
      errno = EACCES;
      break;
    }
    close(opened);
  }
  return -1;
}

}  // namespace

Draft::Draft(const fs::path& target)
    : given_(target), target_(fs::weakly_canonical(fs::absolute(target))) {
  if (fs::exists(target_) && !fs::is_regular_file(target_))
    refuse(target, " exists and is not a regular file");
  const std::string key = std::to_string(geteuid()) + '/' + target_.filename().string();
  const fs::path folder =
      target_.parent_path() / (".unmix-" + std::to_string(std::hash<std::string>()(key)));
  path_ = folder / target.filename();
  std::error_code ignored;
  if (folder_ = claim(folder); folder_ < 0) fail(given_, errno);
  for (const auto& left : fs::directory_iterator(folder, ignored)) fs::remove_all(left, ignored);
}

void Draft::commit() {
  const auto move = [&](const fs::path& from, const fs::path& to) {
    if (const int cause = flush_to_disk(from)) fail(given_, cause);
    std::error_code ignored;  // FAT and network shares have no permissions to keep
    if (fs::exists(to)) fs::permissions(from, fs::status(to).permissions(), ignored);
    if (std::rename(from.c_str(), to.c_str()) != 0) fail(given_, errno);
  };
  std::vector<fs::path> parts;
  for (const fs::path& part : fs::directory_iterator(path_.parent_path())) {
    if (part != path_) parts.push_back(part.filename());
  }
  for (const fs::path& part : parts) {
    if (fs::exists(target_.parent_path() / part))
      refuse(given_, " would continue in ", part, ", which exists; remove it");
  }
  for (const fs::path& part : parts) move(path_.parent_path() / part, target_.parent_path() / part);
  move(path_, target_);
  flush_to_disk(target_.parent_path());  // The file is in place, so it is too late to fail
}

void Draft::close() noexcept {
  if (folder_ < 0) return;
  std::error_code ignored;
  fs::remove_all(path_.parent_path(), ignored);
  flock(folder_, LOCK_UN);  // A forked child may hold the descriptor too
  ::close(folder_);
  folder_ = -1;
}

}  // namespace unmix
