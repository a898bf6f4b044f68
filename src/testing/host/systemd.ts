import type { Clock } from "../../machine/host.ts";
import { reasonOf } from "../../machine/messages.ts";
import { WATCHDOG_PREFIX } from "../../machine/watchdog.ts";
import { type CommandResult, fail, lines, parseArguments } from "./command.ts";
import type { Effect } from "./effects.ts";
import type { FakeFiles } from "./files.ts";

/** What stands in for a service's program. To fail, `start` or `reload` throws; the message goes to the journal. */
export interface FakeDaemon {
  start?(): void;
  stop?(): void;
  reload?(): void;
  /** Called whenever somebody looks at a daemon that runs. To exit by itself, it throws. */
  live?(uptimeMs: number): void;
}

export type UnitState = "active" | "activating" | "inactive" | "failed";

interface Service {
  state: UnitState;
  enabled: boolean;
  attemptedMs: number;
  pid: number;
  restarts: number;
  readonly journal: { readonly pid: number; readonly line: string }[];
}

const DIRECTORIES = ["/etc/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system"];
const SUB_STATES = { active: "running", activating: "auto-restart", inactive: "dead", failed: "failed" };

const fullName = (unit: string) =>
  /\.(service|socket|timer|target|mount|path)$/.test(unit) ? unit : `${unit}.service`;

const invocationLink = (unit: string) => `/run/systemd/units/invocation:${fullName(unit)}`;

/** A unit exists once it has a unit file. With no daemon attached, it simply runs. */
export class FakeSystemd {
  /** @internal */
  attachments = 0;
  readonly #services = new Map<string, Service>();
  readonly #daemons = new Map<string, FakeDaemon>();
  #pids = 1000;

  constructor(
    private readonly disk: FakeFiles,
    private readonly clock: Clock,
    private readonly record: (effect: Effect) => void,
  ) {}

  /** May be called before the unit exists. */
  attach(unit: string, daemon: FakeDaemon): void {
    this.attachments++;
    this.#daemons.set(fullName(unit), daemon);
  }

  /** A daemon that failed and has `Restart=` is tried again here, if time has passed. */
  state(unit: string): UnitState {
    const service = this.#service(unit);
    const elapsedMs = this.clock.now().getTime() - service.attemptedMs;
    if (service.state === "activating" && elapsedMs > 0) {
      service.restarts++;
      this.#launch(unit);
    } else if (service.state === "active") {
      this.#orCrash(unit, () => this.#daemons.get(fullName(unit))?.live?.(elapsedMs));
    }
    return service.state;
  }

  isActive(unit: string): boolean {
    return this.state(unit) === "active";
  }

  isEnabled(unit: string): boolean {
    return this.#service(unit).enabled;
  }

  setEnabled(unit: string, enabled: boolean): void {
    this.#service(unit).enabled = enabled;
  }

  restart(unit: string): void {
    this.stop(unit);
    // A timer runs no program, and a watchdog serves nobody.
    if (!unit.endsWith(".timer") && !unit.startsWith(WATCHDOG_PREFIX))
      this.record({ kind: "restart", unit: fullName(unit) });
    this.#service(unit).restarts = 0;
    this.#launch(unit);
  }

  stop(unit: string): void {
    const service = this.#service(unit);
    const wasActive = service.state === "active";
    service.state = "inactive";
    this.disk.remove(invocationLink(unit));
    if (wasActive) this.#daemons.get(fullName(unit))?.stop?.();
  }

  /** The daemon dies by itself, with these last words. */
  crash(unit: string, message: string): void {
    this.stop(unit);
    const restarts = /^(always|on-failure)$/.test(this.#setting(unit, "Restart"));
    const service = this.#service(unit);
    service.journal.push({ pid: service.pid, line: message });
    service.state = restarts ? "activating" : "failed";
    service.attemptedMs = this.clock.now().getTime();
  }

  /** What a package does as it installs a service: writes its unit file, enables it and starts it. */
  install(unit: string, path: string): void {
    this.disk.write(path, "[Service]\nRestart=on-failure\n");
    this.setEnabled(unit, true);
    this.restart(unit);
  }

  shutDown(): void {
    for (const unit of this.#services.keys()) this.stop(unit);
  }

  boot(): void {
    for (const [unit, { enabled }] of this.#services) if (enabled && this.#file(unit)) this.#launch(unit);
  }

  #service(unit: string): Service {
    const name = fullName(unit);
    const service = this.#services.get(name) ?? {
      state: "inactive",
      enabled: false,
      attemptedMs: 0,
      pid: 0,
      restarts: 0,
      journal: [],
    };
    this.#services.set(name, service);
    return service;
  }

  #file(unit: string): string | undefined {
    const template = fullName(unit).replace(/@.*(?=\.service$)/, "@");
    const paths = [fullName(unit), template].flatMap((name) => DIRECTORIES.map((directory) => `${directory}/${name}`));
    return paths.find((path) => this.disk.stat(path));
  }

  /** The last value of a setting, drop-ins included. */
  #setting(unit: string, key: string): string {
    const dropIns = `${DIRECTORIES[0]}/${fullName(unit)}.d`;
    const paths = [this.#file(unit) ?? [], this.disk.list(dropIns).map((name) => `${dropIns}/${name}`)].flat();
    const text = paths.map((path) => this.disk.read(path)).join("\n");
    return [...text.matchAll(new RegExp(`^${key}=(.*)$`, "gm"))].at(-1)?.[1] ?? "";
  }

  #launch(unit: string): void {
    const service = this.#service(unit);
    service.attemptedMs = this.clock.now().getTime();
    service.pid = ++this.#pids;
    this.#orCrash(unit, () => {
      this.#daemons.get(fullName(unit))?.start?.();
      service.state = "active";
      this.disk.link(`${service.pid}`, invocationLink(unit));
    });
  }

  #orCrash(unit: string, work: () => void): void {
    try {
      work();
    } catch (error) {
      this.crash(unit, reasonOf(error));
    }
  }

  #reload(unit: string): CommandResult {
    if (!this.isActive(unit)) return fail(1, `${unit} is not active, cannot reload.`);
    this.record({ kind: "reload", unit });
    try {
      this.#daemons.get(unit)?.reload?.();
      return undefined;
    } catch (error) {
      const { journal, pid } = this.#service(unit);
      journal.push({ pid, line: reasonOf(error) });
      return fail(1, `Job for ${unit} failed.`);
    }
  }

  #change(verb: string, unit: string, now: boolean): CommandResult {
    const switching = verb === "enable" || verb === "disable";
    if (!this.#file(unit) && switching) return fail(1, `Failed to ${verb} unit: Unit file ${unit} does not exist.`);
    if (!this.#file(unit) && !(verb === "stop" && this.isActive(unit))) {
      return fail(5, `Failed to ${verb} ${unit}: Unit ${unit} not ${verb === "stop" ? "loaded" : "found"}.`);
    }
    if (switching) {
      this.setEnabled(unit, verb === "enable");
      return now ? this.#change(verb === "enable" ? "start" : "stop", unit, false) : undefined;
    }
    if (verb === "reload" || (verb === "reload-or-restart" && this.isActive(unit))) return this.#reload(unit);
    if (verb === "stop") this.stop(unit);
    else if (verb !== "start" || !this.isActive(unit)) this.restart(unit);
    // systemd waits for only some types of service. Any other has "started" even if it dies at once.
    const awaited = () => /^(notify|forking|oneshot)$/.test(this.#setting(unit, "Type"));
    if (verb === "stop" || this.isActive(unit) || !awaited()) return undefined;
    return fail(1, `Job for ${unit} failed because the control process exited with error code.`);
  }

  #show(unit: string, wanted: readonly string[], bare: boolean): string {
    const state = this.state(unit);
    const loaded = this.#file(unit) !== undefined;
    const properties = {
      MainPID: state === "active" ? this.#service(unit).pid : 0,
      Id: unit,
      InvocationID: this.#service(unit).pid || "",
      NRestarts: this.#service(unit).restarts,
      LoadState: loaded ? "loaded" : "not-found",
      ActiveState: state,
      SubState: SUB_STATES[state],
      UnitFileState: loaded ? (this.isEnabled(unit) ? "enabled" : "disabled") : "",
    };
    const shown = Object.entries(properties).filter(([key]) => wanted.length === 0 || wanted.includes(key));
    return lines(shown.map(([key, value]) => (bare ? `${value}` : `${key}=${value}`)));
  }

  systemctl(args: readonly string[]): CommandResult {
    const { words, values, has } = parseArguments(args, ["-p", "--property"]);
    const [verb = "", ...names] = words;
    const units = names.map(fullName);
    if (verb === "daemon-reload" || verb === "reset-failed") return undefined;
    if (verb === "is-active") {
      const states = units.map((unit) => this.state(unit));
      return { code: states.includes("active") ? 0 : 3, stdout: has("-q", "--quiet") ? "" : lines(states) };
    }
    if (verb === "is-enabled") {
      const states = units.map((unit) => (this.isEnabled(unit) ? "enabled" : "disabled"));
      return { code: states.includes("enabled") ? 0 : 1, stdout: lines(states) };
    }
    if (verb === "show") {
      const wanted = values("-p", "--property").flatMap((value) => value.split(","));
      return units.map((unit) => this.#show(unit, wanted, has("--value"))).join("\n");
    }
    if (!/^(start|stop|restart|reload|reload-or-restart|enable|disable)$/.test(verb)) {
      return fail(1, `Unknown command verb '${verb}'.`);
    }
    return units.map((unit) => this.#change(verb, unit, has("--now"))).find(Boolean);
  }

  journalctl(args: readonly string[]): CommandResult {
    const { words, values, has } = parseArguments(args, ["-u", "--unit", "-n", "--lines", "-o", "--output"]);
    // These daemons only write to their standard streams, which have one low priority.
    if (has("--priority")) return "";
    const matching = (field: string) =>
      words.flatMap((word) => (word.startsWith(`${field}=`) ? word.split("=")[1] : []));
    const units = [...values("-u", "--unit"), ...matching("_SYSTEMD_UNIT")];
    const [run] = matching("_SYSTEMD_INVOCATION_ID");
    const [count = "0"] = values("-n", "--lines");
    const entries = units.flatMap((unit = "") => this.#service(unit).journal);
    return lines(entries.flatMap(({ pid, line }) => (run === undefined || run === `${pid}` ? line : [])).slice(-count));
  }
}
