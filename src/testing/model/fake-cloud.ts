import { posix } from "node:path";
import type { Charm, CharmDescription } from "../../juju/index.ts";
import { VirtualClock } from "../host/clock.ts";
import { FakeHost, type FakeHostOptions } from "../host/fake-host.ts";
import { KeySource } from "../host/keys.ts";
import type { Driver, Execution, Outcome, StorageInstance } from "../juju/driver.ts";
import type { MachineView } from "../juju/views.ts";
import { execute, type Report } from "./execute.ts";

export interface CloudOptions extends Pick<FakeHostOptions, "seed" | "clock" | "snaps" | "packages" | "container"> {
  /** Prepares each machine before its first hook: the place to attach fake daemons, commands and servers. */
  setUp?(host: FakeHost, machine: MachineView): void;
}

const HOOK_MS = 1000;

/** Gives the controller fake machines, and runs charms on them in this process. */
export class FakeCloud implements Driver {
  readonly clock: VirtualClock;
  readonly charms = new Map<CharmDescription, Charm>();
  readonly hosts = new Map<string, FakeHost>();
  /** Of each unit's latest run. */
  readonly reports = new Map<string, Report>();
  /** Remembered after the unit has gone, so that a test can see what it left behind. */
  readonly machineOfUnit = new Map<string, string>();
  /** The files on each filesystem that is detached, by their paths on it. */
  readonly #volumes = new Map<string, { path: string; content: string; mode: number | undefined }[]>();
  readonly #keys = new KeySource();

  constructor(
    private readonly options: CloudOptions,
    private readonly machine: (id: string) => MachineView,
    readonly reboot: (machine: string) => void,
    private readonly beforeEffect: () => void,
  ) {
    this.clock = options.clock ?? new VirtualClock();
  }

  host(id: string): FakeHost {
    const existing = this.hosts.get(id);
    if (existing) return existing;
    const machine = this.machine(id);
    const host = new FakeHost({ ...this.options, hostname: machine.hostname, clock: this.clock, keys: this.#keys });
    this.hosts.set(id, host);
    host.onEffect(this.beforeEffect);
    this.options.setUp?.(host, machine);
    return host;
  }

  async run(execution: Execution): Promise<Outcome> {
    this.reports.delete(execution.unit);
    const charm = this.charms.get(execution.charm);
    if (!charm) throw new Error(`${execution.charm.metadata.name} was deployed as a description, with no code`);
    this.machineOfUnit.set(execution.unit, execution.machine);
    this.clock.advance(HOOK_MS);
    if (execution.name.endsWith("-storage-attached")) this.#mount(execution);
    const { report, ...outcome } = await execute(this.host(execution.machine), charm, execution);
    this.reports.set(execution.unit, report);
    return outcome;
  }

  recall(machine: string, directory: string): void {
    this.hosts.get(machine)?.disk.remove(directory);
  }

  release(machine: string): void {
    this.hosts.get(machine)?.powerOff();
  }

  releaseStorage(machine: string, { id, kind, location }: StorageInstance): void {
    const disk = this.hosts.get(machine)?.disk;
    if (!disk || kind !== "filesystem" || this.#volumes.has(id)) return;
    const files = Object.entries(disk.snapshot(location));
    this.#volumes.set(
      id,
      files.map(([path, content]) => ({ path: posix.relative(location, path), content, mode: disk.stat(path)?.mode })),
    );
    disk.remove(location);
  }

  #mount({ machine, env: { JUJU_STORAGE_ID: id = "", JUJU_STORAGE_LOCATION: location = "" } }: Execution): void {
    for (const { path, content, mode } of this.#volumes.get(id) ?? [])
      this.host(machine).disk.write(posix.join(location, path), content, mode);
    this.#volumes.delete(id);
  }

  /** Here a resource's source is its content. */
  deliverResource(machine: string, content: string, path: string): void {
    const { disk } = this.host(machine);
    if (disk.read(path) !== content) disk.write(path, content);
  }
}
