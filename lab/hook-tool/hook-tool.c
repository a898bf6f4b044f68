/*
 * Every hook tool is a link to this program, which hands its command line to the lab's controller.
 *
 * Request: the context id, the working directory, whether stdin follows (0 or 1), the number of words in the command
 *          line and those words, each ended by NUL; then stdin.
 * Reply:   "stdin\n", asking for the request again with stdin; or "<exit code> <bytes of stdout>\n", stdout and stderr.
 */
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static void fail(const char *what, const char *why) {
  fprintf(stderr, "ERROR %s: %s\n", what, why);
  exit(1);
}

static const char *required(const char *name) {
  const char *value = getenv(name);
  if (!value || !*value) fail(name, "not set");
  return value;
}

static void copy(FILE *from, FILE *to, size_t limit) {
  char buffer[65536];
  size_t count;
  while (limit > 0 && (count = fread(buffer, 1, limit < sizeof buffer ? limit : sizeof buffer, from)) > 0) {
    if (fwrite(buffer, 1, count, to) != count) fail("write", strerror(errno));
    limit -= count;
  }
  if (ferror(from)) fail("read", strerror(errno));
}

/* Sends one request, and returns the stream that has its reply. */
static FILE *ask(int argc, char **argv, int with_stdin) {
  const char *context = required("JUJU_CONTEXT_ID");
  const char *path = required("JUJU_AGENT_SOCKET_ADDRESS");
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  if (strlen(path) >= sizeof address.sun_path) fail(path, strerror(ENAMETOOLONG));
  strcpy(address.sun_path, path);
  int fd = socket(AF_UNIX, SOCK_STREAM, 0);
  if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0) fail(path, strerror(errno));

  char cwd[PATH_MAX];
  FILE *request = fdopen(dup(fd), "w"), *reply = fdopen(fd, "r");
  if (!request || !reply || !getcwd(cwd, sizeof cwd)) fail(argv[0], strerror(errno));
  fprintf(request, "%s%c%s%c%d%c%d%c", context, 0, cwd, 0, with_stdin, 0, argc, 0);
  for (int index = 0; index < argc; index++) fprintf(request, "%s%c", argv[index], 0);
  if (with_stdin) copy(stdin, request, SIZE_MAX);
  if (fclose(request) != 0 || shutdown(fd, SHUT_WR) < 0) fail(path, strerror(errno));
  return reply;
}

int main(int argc, char **argv) {
  signal(SIGPIPE, SIG_IGN);
  char header[64] = "";
  FILE *reply = ask(argc, argv, 0);
  if (fgets(header, sizeof header, reply) && strcmp(header, "stdin\n") == 0) {
    reply = ask(argc, argv, 1);
    if (!fgets(header, sizeof header, reply)) header[0] = 0;
  }

  int code;
  size_t stdout_bytes;
  if (sscanf(header, "%d %zu", &code, &stdout_bytes) != 2) fail(argv[0], "connection is shut down");
  copy(reply, stdout, stdout_bytes);
  if (fflush(stdout) != 0) fail("write", strerror(errno));
  copy(reply, stderr, SIZE_MAX);
  return code;
}
