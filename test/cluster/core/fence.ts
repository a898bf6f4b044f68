/** Every attempt here would be harmless if it got through: it only opens a file, or writes the value that is there. */
import { existsSync, readFileSync } from "node:fs";
import { totalmem } from "node:os";
import { describe, expect, test } from "vitest";
import { WORKER } from "../../../lab/src/names.ts";
import { BUSYBOX } from "../support/kubernetes.ts";
import { kubectl, onUnit } from "../support/lab.ts";

const UNIT = `${WORKER}/0`;
const REFUSED = /not permitted|Permission denied/;

const rewrite = (parameter: string) => `value=$(cat /proc/sys/${parameter}); echo $value >/proc/sys/${parameter}`;
const outcomeOn = (script: string) => onUnit(UNIT, `(${script}) 2>&1 && echo done; true`);

function limitOfLab(...files: string[]) {
  const paths = files.flatMap((file) =>
    ["", file.split(".")[0]].map((part) => `/sys/fs/cgroup/${part}/ck-lab/${file}`),
  );
  return Number(readFileSync(paths.find(existsSync), "utf8"));
}

export function describeFence() {
  describe("what a machine can reach of the host's kernel", () => {
    test("root sets its own network's parameters, and no others even through a /proc of its own", async () => {
      const withOwnProc = (script: string) =>
        outcomeOn(`unshare --mount --pid --fork --mount-proc bash -c '${script}'`);
      expect(await withOwnProc(rewrite("net/ipv4/ip_forward"))).toBe("done");
      expect(await withOwnProc(rewrite("kernel/hostname"))).toBe("done");
      expect(await withOwnProc(rewrite("vm/swappiness"))).toMatch(REFUSED);
      expect(await withOwnProc(rewrite("kernel/panic"))).toMatch(REFUSED);
    });

    test("nor does a privileged pod", async () => {
      const script = `${rewrite("net/ipv4/ip_forward")} && echo network; ${rewrite("vm/swappiness")} || echo refused`;
      await kubectl(
        ...["run", "privileged", `--image=${BUSYBOX.image}`, "--image-pull-policy=Never", "--privileged"],
        ...["--restart=Never", "--command", "--", "sh", "-c", script],
      );
      await kubectl("wait", "pod/privileged", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=5m");
      expect((await kubectl("logs", "privileged")).match(/^(network|refused)$/gm)).toEqual(["network", "refused"]);
      await kubectl("delete", "pod/privileged");
    });

    test("it has no watchdog or disk, and a device node that it makes does not open", async () => {
      expect(await onUnit(UNIT, "find /dev -type b -o -name 'watchdog*'")).toBe("");
      const open = (device: string) => outcomeOn(`rm -f /dev/made && mknod /dev/made ${device} && : </dev/made`);
      expect(await open("c 1 5")).toBe("done");
      // loop-control shares its major number with the watchdog, which to open is to arm.
      expect(await open("c 10 237")).toMatch(REFUSED);
      expect(await open("b 7 0")).toMatch(REFUSED);
    });

    test("sysrq-trigger and /sys are read-only, and it cannot reboot the kernel or load into it", async () => {
      const writable =
        "for file in /proc/sysrq-trigger /sys/power/state /sys/kernel /dev/null; do test -w $file && echo $file; done";
      expect(await onUnit(UNIT, writable)).toBe("/dev/null");
      for (const pid of ["1", "self"]) {
        const [, mask] = (await onUnit(UNIT, `grep CapBnd /proc/${pid}/status`)).split("\t");
        const [SYS_MODULE, SYS_RAWIO, SYS_ADMIN, SYS_BOOT] = [16n, 17n, 21n, 22n];
        const held = [SYS_MODULE, SYS_RAWIO, SYS_ADMIN, SYS_BOOT].filter((bit) => (BigInt(`0x${mask}`) >> bit) & 1n);
        expect(held).toEqual([SYS_ADMIN]);
      }
    });

    test("it cannot use up the host's memory or process ids, hide from the OOM killer, or take the CPU", async () => {
      expect(limitOfLab("memory.max", "memory.limit_in_bytes")).toBeLessThan(totalmem());
      expect(limitOfLab("pids.max")).toBeLessThan(Number(readFileSync("/proc/sys/kernel/pid_max", "utf8")));
      expect(await outcomeOn("echo -1000 >/proc/self/oom_score_adj")).toMatch(REFUSED);
      expect(await outcomeOn("chrt --fifo 1 true")).toMatch(REFUSED);
      expect(await outcomeOn("renice -20 $BASHPID")).toMatch(REFUSED);
    });
  });
}
