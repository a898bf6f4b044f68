/*
 * Usage: fence CGROUP
 * Keeps the processes of a cgroup v2 folder from the host's devices and kernel parameters. The kernel runs these two
 * filters on every attempt, so they hold for a device node or a /proc that root has made for itself, as a privileged
 * pod's runtime does. They last as long as the cgroup.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/types.h>
#include <stddef.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* tcc takes an unnamed bit-field of a typedef for a label. */
#define __u8 unsigned char
#define __u16 unsigned short
#define __u32 unsigned int
#define __u64 unsigned long long
#include <linux/bpf.h>

#define COUNT(array) (sizeof(array) / sizeof(*(array)))
#define ANY -1
#define NAME_BYTES 64

/* null, zero, full, random, urandom, tty, ptmx, pts, tun and fuse. */
static const struct { int major, minor; } DEVICES[] = {
    {1, 3}, {1, 5}, {1, 7}, {1, 8}, {1, 9}, {5, 0}, {5, 2}, {136, ANY}, {10, 200}, {10, 229},
};

/* The parameters that belong to a network, UTS or IPC namespace. */
static const char *const PARAMETERS[] = {
    "net/", "kernel/hostname", "kernel/domainname", "kernel/shm", "kernel/msg", "kernel/sem", "fs/mqueue/",
};

static struct bpf_insn program[512];
static int length;

static void emit(int code, int destination, int source, int offset, int value) {
  program[length++] =
      (struct bpf_insn){.code = code, .dst_reg = destination, .src_reg = source, .off = offset, .imm = value};
}

static void set(int to, int value) { emit(BPF_ALU64 | BPF_MOV | BPF_K, to, 0, 0, value); }
static void load(int size, int to, int from, int offset) { emit(BPF_LDX | BPF_MEM | size, to, from, offset, 0); }
static void skip_if(int test, int reg, int value, int count) { emit(BPF_JMP | test | BPF_K, reg, 0, count, value); }

enum { DENY, ALLOW, VERDICT_LENGTH = 2 };

static void verdict(int answer) {
  set(BPF_REG_0, answer);
  emit(BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

static void filter_devices(void) {
  enum { ACCESS = BPF_REG_2, MAJOR, MINOR };
  load(BPF_W, ACCESS, BPF_REG_1, offsetof(struct bpf_cgroup_dev_ctx, access_type));
  load(BPF_W, MAJOR, BPF_REG_1, offsetof(struct bpf_cgroup_dev_ctx, major));
  load(BPF_W, MINOR, BPF_REG_1, offsetof(struct bpf_cgroup_dev_ctx, minor));
  /* Images hold device nodes, and one that cannot be opened does no harm. */
  skip_if(BPF_JSET, ACCESS, (BPF_DEVCG_ACC_READ | BPF_DEVCG_ACC_WRITE) << 16, VERDICT_LENGTH);
  verdict(ALLOW);
  skip_if(BPF_JSET, ACCESS, BPF_DEVCG_DEV_CHAR, VERDICT_LENGTH);
  verdict(DENY);
  for (int n = 0; n < COUNT(DEVICES); n++) {
    if (DEVICES[n].minor != ANY) skip_if(BPF_JNE, MINOR, DEVICES[n].minor, 1 + VERDICT_LENGTH);
    skip_if(BPF_JNE, MAJOR, DEVICES[n].major, VERDICT_LENGTH);
    verdict(ALLOW);
  }
  verdict(DENY);
}

static void filter_parameters(void) {
  load(BPF_W, BPF_REG_2, BPF_REG_1, offsetof(struct bpf_sysctl, write));
  skip_if(BPF_JNE, BPF_REG_2, 0, VERDICT_LENGTH);
  verdict(ALLOW);

  for (int at = -NAME_BYTES; at < 0; at += 8) emit(BPF_ST | BPF_MEM | BPF_DW, BPF_REG_10, 0, at, 0);
  emit(BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_2, BPF_REG_10, 0, 0);
  emit(BPF_ALU64 | BPF_ADD | BPF_K, BPF_REG_2, 0, 0, -NAME_BYTES);
  set(BPF_REG_3, NAME_BYTES);
  set(BPF_REG_4, 0);
  emit(BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_sysctl_get_name);

  for (int n = 0; n < COUNT(PARAMETERS); n++) {
    for (int at = 0, left = strlen(PARAMETERS[n]); left-- > 0; at++) {
      load(BPF_B, BPF_REG_2, BPF_REG_10, at - NAME_BYTES);
      skip_if(BPF_JNE, BPF_REG_2, PARAMETERS[n][at], 2 * left + VERDICT_LENGTH);
    }
    verdict(ALLOW);
  }
  verdict(DENY);
}

static int bpf(int command, union bpf_attr *request) {
  int result = syscall(SYS_bpf, command, request, sizeof *request);
  if (result < 0) err(1, "the lab needs a kernel with BPF for cgroups");
  memset(request, 0, sizeof *request);
  return result;
}

static void attach(int cgroup, int type, int hook, void (*assemble)(void)) {
  static union bpf_attr request;
  length = 0;
  assemble();
  request.prog_type = type;
  request.insns = (unsigned long)program;
  request.insn_cnt = length;
  request.license = (unsigned long)"Apache-2.0";
  int loaded = bpf(BPF_PROG_LOAD, &request);

  request.target_fd = cgroup;
  request.attach_bpf_fd = loaded;
  request.attach_type = hook;
  /* systemd and runc add filters further down, which can only deny more. */
  request.attach_flags = BPF_F_ALLOW_MULTI;
  bpf(BPF_PROG_ATTACH, &request);
}

int main(int count, char **arguments) {
  if (count != 2) errx(2, "usage: fence CGROUP");
  int cgroup = open(arguments[1], O_RDONLY);
  if (cgroup < 0) err(1, "%s", arguments[1]);
  attach(cgroup, BPF_PROG_TYPE_CGROUP_DEVICE, BPF_CGROUP_DEVICE, filter_devices);
  attach(cgroup, BPF_PROG_TYPE_CGROUP_SYSCTL, BPF_CGROUP_SYSCTL, filter_parameters);
  return 0;
}
