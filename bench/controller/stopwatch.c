/*
 * Usage: stopwatch REPORT COMMAND...
 * Runs COMMAND, and exits as it does. REPORT gets a line "started <command line>" for each process that it starts, at
 * any depth, then "ended <microseconds> <peak KiB>". The tracee stops only to fork, exec or take a signal.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FOLLOW (PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC)
#define MOST_PROCESSES (1 << 20)
#define LONGEST_LINE 160

static struct { pid_t pid; int has_exec; char *line; } processes[MOST_PROCESSES];
static int count;

static void fail(const char *what) {
  perror(what);
  exit(126);
}

static long long microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

static char *command_line(pid_t pid) {
  char path[32], line[LONGEST_LINE + 1];
  snprintf(path, sizeof path, "/proc/%d/cmdline", pid);
  int fd = open(path, O_RDONLY);
  ssize_t size = read(fd, line, LONGEST_LINE);
  close(fd);
  for (ssize_t index = 0; index < size; index++) if ((unsigned char)line[index] < ' ') line[index] = ' ';
  line[size > 0 ? size : 0] = 0;
  return strdup(line);
}

/* A child's exec may be reported before its parent's fork, so either can be the first news of it. */
static int entry_of(pid_t pid) {
  for (int index = count - 1; index >= 0 && index >= count - 256; index--) if (processes[index].pid == pid) return index;
  if (count == MOST_PROCESSES) fail("too many processes");
  processes[count].pid = pid;
  processes[count].line = "(a fork)";
  return count++;
}

static void note(pid_t pid, int event, pid_t first) {
  unsigned long child;
  if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK) {
    if (ptrace(PTRACE_GETEVENTMSG, pid, NULL, &child) == 0) entry_of(child);
  } else if (event == PTRACE_EVENT_EXEC && pid != first) {
    int index = entry_of(pid);
    if (!processes[index].has_exec++) processes[index].line = command_line(pid);
  }
}

int main(int argc, char **argv) {
  int gate[2];
  if (argc < 3 || pipe(gate) < 0) fail("stopwatch REPORT COMMAND...");
  pid_t first = fork();
  if (first == 0) {
    char nothing;
    close(gate[1]);
    read(gate[0], &nothing, 1);
    close(gate[0]);
    execvp(argv[2], argv + 2);
    fail(argv[2]);
  }
  if (first < 0 || ptrace(PTRACE_SEIZE, first, NULL, (void *)(long)FOLLOW) < 0) fail("ptrace");
  long long start = microseconds();
  close(gate[1]);

  int status;
  struct rusage usage;
  for (;;) {
    pid_t pid = wait4(-1, &status, __WALL, &usage);
    if (pid < 0) fail("wait4");
    if (!WIFSTOPPED(status)) {
      if (pid == first) break;
      continue;
    }
    int event = status >> 16;
    note(pid, event, first);
    ptrace(PTRACE_CONT, pid, NULL, (void *)(long)(event ? 0 : WSTOPSIG(status)));
  }
  long long elapsed = microseconds() - start;

  FILE *report = fopen(argv[1], "w");
  if (!report) fail(argv[1]);
  for (int index = 0; index < count; index++) fprintf(report, "started %s\n", processes[index].line);
  fprintf(report, "ended %lld %ld\n", elapsed, usage.ru_maxrss);
  if (fclose(report) != 0) fail(argv[1]);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
