import { createHash } from "node:crypto";
import { posix } from "node:path";
import type { Files, Host, HttpRequest, HttpResponse, KeyType, RunOptions, RunResult } from "../../machine/host.ts";
import { UnreachableError } from "../../machine/host.ts";
import { aptGet, type FakePackage } from "./apt.ts";
import { VirtualClock } from "./clock.ts";
import { type CommandHandler, fail } from "./command.ts";
import { type Activity, activityOf, type Effect } from "./effects.ts";
import { FakeFiles } from "./files.ts";
import { FakeKernel } from "./kernel.ts";
import { KeySource } from "./keys.ts";
import { FakeProcess, type HookTools } from "./process.ts";
import { FakeSnapd, type SnapStore } from "./snapd.ts";
import { FakeSystemd } from "./systemd.ts";
import { addUser } from "./users.ts";

/** Returns undefined to leave the request to another handler. */
export type RequestHandler = (request: HttpRequest) => HttpResponse | undefined | Promise<HttpResponse | undefined>;

export interface FakeHostOptions {
  readonly hostname?: string;
  /** With the host name, decides the random bytes. */
  readonly seed?: number;
  readonly clock?: VirtualClock;
  /** Hosts that share one never get the same key. */
  readonly keys?: KeySource;
  /** Files to start with a copy of. */
  readonly disk?: FakeFiles;
  readonly snaps?: SnapStore;
  readonly packages?: Readonly<Record<string, FakePackage>>;
  /** Whether the machine is a container, which may not set most kernel parameters. */
  readonly container?: boolean;
}

type Command = (args: readonly string[], options: RunOptions) => Promise<RunResult>;

const notFound: Command = async () => fail(127, "cannot run it (ENOENT)");

/** A machine in memory, which records what is done to it. */
export class FakeHost implements Host {
  readonly clock: VirtualClock;
  /** The same files as `files`, for tests and fakes: changes made here are not effects. */
  readonly disk: FakeFiles;
  readonly systemd: FakeSystemd;
  readonly snapd: FakeSnapd;
  /** Every effect so far, oldest first. */
  readonly effects: Effect[] = [];
  readonly #hostname: string;
  readonly #seed: number;
  readonly #keys: KeySource;
  readonly #kernel: FakeKernel;
  readonly #commands = new Map<string, Command>();
  readonly #requestHandlers: RequestHandler[] = [];
  readonly #observers = new Set<(effect: Effect) => void>();
  #process: FakeProcess;
  #draws = 0;
  #handlers = 0;
  #taken = 0;
  #fuse: number | undefined;
  #isOn = true;

  constructor(options: FakeHostOptions = {}) {
    this.#hostname = options.hostname ?? "fake-host";
    this.#seed = options.seed ?? 0;
    this.#keys = options.keys ?? new KeySource();
    this.clock = options.clock ?? new VirtualClock();
    this.disk = new FakeFiles(this.clock, options.disk);
    this.systemd = new FakeSystemd(this.disk, this.clock, (effect) => this.effects.push(effect));
    this.#kernel = new FakeKernel(this.disk, options.container ?? false);
    this.#kernel.boot();
    this.snapd = new FakeSnapd(this.disk, this.systemd, this.clock, options.snaps ?? {});
    this.onCommand("hostname", () => `${this.#hostname}\n`);
    this.onCommand("systemctl", (args) => this.systemd.systemctl(args));
    this.onCommand("journalctl", (args) => this.systemd.journalctl(args));
    this.onCommand("snap", (args) => this.snapd.snap(args));
    this.onCommand("apt-get", aptGet(this.disk, this.systemd, options.packages ?? {}));
    this.onCommand("sysctl", (args) => this.#kernel.sysctl(args));
    this.onCommand("mount", (args) => this.#kernel.mount(args));
    this.onCommand("useradd", (args) => addUser(this.disk, args.at(-1) ?? ""));
    this.#handlers = 0;
    this.#process = this.spawn();
  }

  /** @internal How many commands, request handlers and daemons a test has added. */
  get fakes(): number {
    return this.#handlers + this.systemd.attachments;
  }

  get files(): Files {
    return this.#process.files;
  }

  run(command: string, args: readonly string[], options?: RunOptions): Promise<RunResult> {
    return this.#process.run(command, args, options);
  }

  request(request: HttpRequest): Promise<HttpResponse> {
    return this.#process.request(request);
  }

  hostname(): string {
    return this.#hostname;
  }

  randomBytes(length: number): Buffer {
    const input = `${this.#seed} ${this.#hostname} ${this.#draws++}`;
    return createHash("shake256", { outputLength: length }).update(input).digest();
  }

  generateKey(type: KeyType): string {
    return this.#keys.next(type);
  }

  /** Adds a command, or wraps one that is there. A bare name also answers for any path that ends in it. */
  onCommand(name: string, handler: CommandHandler): void {
    this.#handlers++;
    const replaced = this.#commands.get(name) ?? notFound;
    this.#commands.set(name, async (args, options) => {
      const result = await handler(args, { ...options, next: () => replaced(args, options) });
      return { code: 0, stdout: "", stderr: "", ...(typeof result === "string" ? { stdout: result } : result) };
    });
  }

  /** The newest handler is asked first. */
  onRequest(handler: RequestHandler): void {
    this.#handlers++;
    this.#requestHandlers.unshift(handler);
  }

  /** Calls `observer` just before each write, command and request. Returns what stops that. */
  onEffect(observer: (effect: Effect) => void): () => void {
    this.#observers.add(observer);
    return () => this.#observers.delete(observer);
  }

  /** What has been done since the last call. */
  takeActivity(): Activity {
    const effects = this.effects.slice(this.#taken);
    this.#taken = this.effects.length;
    return activityOf(effects);
  }

  /** Kills the process in place of its `nth` write, command or request from now. Undefined calls that off. */
  killAt(nth: number | undefined): void {
    this.#fuse = nth;
  }

  /** Every later effect of the running process throws `Killed`, and a hook commits nothing. */
  kill(): void {
    this.#process.killed = true;
  }

  /** @internal Starts a new process, such as a hook, or the one after a kill. */
  spawn(tools?: HookTools): FakeProcess {
    const machine: Host = {
      files: this.disk,
      clock: this.clock,
      run: (name, args, options = {}) =>
        (this.#commands.get(name) ?? this.#commands.get(posix.basename(name)) ?? notFound)(args, options),
      request: (request) => this.#answer(request),
      hostname: () => this.#hostname,
      randomBytes: (length) => this.randomBytes(length),
      generateKey: (type) => this.generateKey(type),
    };
    this.#process = new FakeProcess(machine, (effect, process) => this.#observe(effect, process), tools);
    return this.#process;
  }

  get isOn(): boolean {
    return this.#isOn;
  }

  powerOff(): void {
    this.#isOn = false;
    this.kill();
    this.systemd.shutDown();
  }

  /** Clears /run, applies sysctl.d and fstab, and starts the enabled units. */
  powerOn(): void {
    if (this.#isOn) return;
    this.#isOn = true;
    this.spawn();
    this.#kernel.boot();
    this.systemd.boot();
  }

  #observe(effect: Effect, process: FakeProcess): void {
    for (const observer of this.#observers) observer(effect);
    if (this.#fuse !== undefined && --this.#fuse <= 0) {
      this.#fuse = undefined;
      process.killed = true;
    }
    if (!process.killed) this.effects.push(effect);
  }

  async #answer(request: HttpRequest): Promise<HttpResponse> {
    for (const handler of this.#requestHandlers) {
      const response = await handler(request);
      if (response) return response;
    }
    throw new UnreachableError(`Nothing answers at ${new URL(request.url).origin}`);
  }
}
