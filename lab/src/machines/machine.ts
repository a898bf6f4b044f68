import { spawnSync } from "node:child_process";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { runTool, SYSTEM_PATH } from "../supplies/tools.ts";
import { parseStarts, queryStarts, type ServiceStart } from "./journal.ts";
import { boot, cutPower, findInit, inMachine } from "./power.ts";
import { type RunningCommand, startCommand } from "./processes.ts";
import { type LabRecord, type MachineRecord, machineDir, machineFile } from "./state.ts";

/** root's environment on an Ubuntu server. */
export const MACHINE_ENV = { PATH: `${SYSTEM_PATH}:/snap/bin`, HOME: "/root", LANG: "C.UTF-8" } as const;

const BOOT_TIMEOUT = "120s";
const LARGEST_READ = 64 * 2 ** 20;
const THROUGH_PIPES = 'exec "$@" </dev/null > >(exec cat) 2> >(exec cat >&2)';

export interface CommandOptions {
  /** The whole environment; nothing is added. By default, `MACHINE_ENV`. */
  readonly env?: Record<string, string>;
  /** A folder in the machine. By default, its root. */
  readonly cwd?: string;
  /** Stdin is the null device and output goes to pipes. Node's are sockets, which /dev/stdout cannot open. */
  readonly unattended?: boolean;
}

/** A handle on a machine. It holds no state, so any process may make one. */
export class Machine {
  readonly name: string;
  /** The host's side of the machine's `SHARED_DIR`: files and Unix sockets, usable whether it is on or off. */
  readonly sharedDir: string;

  readonly #lab: LabRecord;
  readonly #record: MachineRecord;

  constructor(lab: LabRecord, record: MachineRecord) {
    this.#lab = lab;
    this.#record = record;
    this.name = record.name;
    this.sharedDir = join(machineDir(record.name), "shared");
  }

  isRunning(): boolean {
    return findInit(this.name) !== undefined;
  }

  /** Boots from the same disk, unless it is running, and waits until systemd has started what is enabled. */
  async powerOn(): Promise<void> {
    if (!this.isRunning()) {
      await this.powerOff();
      await boot(this.#lab, this.#record);
    }
    const wait = ["timeout", BOOT_TIMEOUT, "systemctl", "is-system-running", "--wait"];
    const { stdout, stderr } = await this.#runToEnd(wait);
    const state = stdout.toString().trim();
    if (!["running", "degraded"].includes(state)) {
      throw new Error(`Machine ${this.name} did not finish booting: ${(state + stderr).trim() || "timed out"}`);
    }
  }

  /** Pulls the cable, then kills every process. Nothing gets to shut down. */
  powerOff(): Promise<void> {
    return cutPower(this.#lab, this.name);
  }

  /** Has systemd stop every service in its order, as `shutdown` does, and then cuts the power. */
  async shutDown(): Promise<void> {
    if (this.isRunning()) await this.#runToEnd(["timeout", BOOT_TIMEOUT, "systemctl", "start", "lab-shutdown.target"]);
    await this.powerOff();
  }

  async destroy(): Promise<void> {
    await this.powerOff();
    rmSync(machineFile(this.name), { force: true });
    await runTool(["rm", "-rf", "--one-file-system", machineDir(this.name)]);
  }

  /** Starts a command as root. The caller ends its stdin and reads its output. Throws if the machine is off. */
  spawn(argv: readonly string[], { env = MACHINE_ENV, cwd = "/", unattended }: CommandOptions = {}): RunningCommand {
    const command = inMachine(this.name, argv, env, cwd);
    return startCommand(unattended ? ["bash", "--norc", "-c", THROUGH_PIPES, "bash", ...command] : command);
  }

  /** Runs a command that must succeed, and returns its output. */
  async run(argv: readonly string[], options: CommandOptions = {}): Promise<string> {
    return (await this.#output(argv, options)).toString();
  }

  readFile(path: string): Promise<Buffer> {
    return this.#output(["cat", "--", path]);
  }

  /** For a caller that cannot wait. Undefined if the file cannot be read. */
  readFileSync(path: string): Buffer | undefined {
    const [file, ...args] = inMachine(this.name, ["cat", "--", path], MACHINE_ENV, "/");
    const { status, stdout } = spawnSync(file, args, { env: { PATH: SYSTEM_PATH }, maxBuffer: LARGEST_READ });
    return status === 0 ? stdout : undefined;
  }

  /**
   * The services that systemd started or restarted since a reading of `Date.now()`, oldest first. This reads the
   * journal, which outlasts a power cycle, so it can be asked long afterwards.
   */
  async serviceStarts(since: number): Promise<ServiceStart[]> {
    const until = Date.now();
    return parseStarts(await this.run(queryStarts(since)), since, until);
  }

  async #output(argv: readonly string[], options?: CommandOptions): Promise<Buffer> {
    const { exitCode, stdout, stderr } = await this.#runToEnd(argv, options);
    if (exitCode !== 0) throw new Error(`${argv[0]} exited ${exitCode} on machine ${this.name}: ${stderr.trim()}`);
    return stdout;
  }

  async #runToEnd(argv: readonly string[], options?: CommandOptions) {
    const { stdin, stdout, stderr, exited } = this.spawn(argv, options);
    stdin.end();
    const [exitCode, output, errors] = await Promise.all([exited, buffer(stdout), text(stderr)]);
    return { exitCode, stdout: output, stderr: errors };
  }
}
