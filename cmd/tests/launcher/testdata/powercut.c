// Loaded into a server to learn what a power cut would leave: at each sync of a file, it copies
// the file into the folder POWERCUT_FOLDER. Whatever was not synced is missing there.
// If that folder is gone, each sync fails, as on a broken disk.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

int fsync(int file) {
  char link[64], path[PATH_MAX] = "", copy[2 * PATH_MAX], partial[2 * PATH_MAX];
  struct stat info;
  if (fstat(file, &info) != 0 || !S_ISREG(info.st_mode)) return 0;
  if (access(getenv("POWERCUT_FOLDER"), F_OK) != 0) return errno = EIO, -1;
  snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  if (readlink(link, path, sizeof path - 1) < 0) return -1;
  snprintf(copy, sizeof copy, "%s/%s", getenv("POWERCUT_FOLDER"), basename(path));
  snprintf(partial, sizeof partial, "%s/partial-%d", getenv("POWERCUT_FOLDER"), getpid());

  int target = open(partial, O_WRONLY | O_CREAT | O_TRUNC, 0600);
  off_t offset = 0;
  // Closing a second descriptor would drop SQLite's locks, so only a file that cannot be read gets one.
  int source = (fcntl(file, F_GETFL) & O_ACCMODE) == O_WRONLY ? open(link, O_RDONLY) : file;
  while (sendfile(target, source, &offset, 1 << 30) > 0) {}
  if (source != file) close(source);
  close(target);
  usleep(5000); // a cloud disk takes about this long
  return offset == info.st_size ? rename(partial, copy) : -1;
}

int fdatasync(int file) { return fsync(file); }

// SQLite ends a transaction with a rollback journal by deleting that, and then syncs the folder.
int unlink(const char *path) {
  char copy[2 * PATH_MAX];
  snprintf(copy, sizeof copy, "%s/%s", getenv("POWERCUT_FOLDER"), basename(strdupa(path)));
  unlinkat(AT_FDCWD, copy, 0);
  return unlinkat(AT_FDCWD, path, 0);
}
