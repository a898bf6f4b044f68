import { type CommandResult, fail, parseArguments } from "./command.ts";
import type { FakeFiles } from "./files.ts";

/** Kernel parameters and bind mounts, as files under /proc/sys that last until the next boot. */
export class FakeKernel {
  constructor(
    private readonly disk: FakeFiles,
    private readonly isContainer: boolean,
  ) {}

  boot(): void {
    const { disk } = this;
    for (const volatile of ["/run", "/proc", "/tmp"]) disk.remove(volatile);
    if (this.isContainer) disk.write("/run/systemd/container", "lxc\n");
    for (const name of disk.list("/etc/sysctl.d")) this.sysctl(["-p", `/etc/sysctl.d/${name}`]);
    for (const line of disk.read("/etc/fstab")?.split("\n") ?? []) {
      const [source = "", target = "", , options = ""] = line.split(/\s+/);
      if (options.split(",").includes("bind")) this.mount(["--bind", source, target]);
    }
  }

  /** A container may set only the parameters of its own network namespace. */
  sysctl(args: readonly string[]): CommandResult {
    const [path] = parseArguments(args, ["-p"]).values("-p", "--load");
    if (!path) return fail(1, "sysctl: this fake takes only -p FILE");
    const text = this.disk.read(path);
    if (text === undefined) return fail(255, `sysctl: cannot open "${path}": No such file or directory`);
    const refusals: string[] = [];
    for (const [, key = "", value] of text.matchAll(/^([^#;\s=]+) *= *(.*)$/gm)) {
      if (this.isContainer && !key.startsWith("net.")) refusals.push(`sysctl: permission denied on key "${key}"`);
      else this.disk.write(`/proc/sys/${key.replaceAll(".", "/")}`, `${value}\n`);
    }
    return refusals.length > 0 ? fail(1, refusals.join("\n")) : undefined;
  }

  mount([flag, source = "", target = ""]: readonly string[]): CommandResult {
    if (flag !== "--bind" || !target) return fail(1, "mount: this fake takes only --bind SOURCE TARGET");
    if (!this.disk.stat(source)) return fail(32, `mount: ${target}: special device ${source} does not exist.`);
    if (!target.startsWith("/proc/sys/") && !this.disk.stat(target)) {
      return fail(32, `mount: ${target}: mount point does not exist.`);
    }
    this.disk.bind(source, target);
    return undefined;
  }
}
