import type { Clock } from "../../machine/host.ts";
import { own } from "../juju/data.ts";
import { type CommandResult, fail, lines, parseArguments } from "./command.ts";
import type { FakeFiles } from "./files.ts";
import type { FakeSystemd } from "./systemd.ts";

export interface StoreSnap {
  /** The version in each channel, such as `{ "1.2/stable": "1.2.3" }`. */
  readonly channels: Readonly<Record<string, string>>;
  /** Each runs as `snap.<name>.<service>.service`. */
  readonly services?: readonly string[];
  readonly classic?: boolean;
}

/** Read on every call, so a test can publish a new version by changing it. */
export type SnapStore = Readonly<Record<string, StoreSnap>>;

/** The content of a snap file, for a resource. */
export const fakeSnapFile = (snap: Omit<StoreSnap, "channels"> & { name: string; version: string }): string =>
  JSON.stringify(snap);

interface Installed {
  readonly version: string;
  readonly revision: number;
  readonly channel: string;
  readonly units: readonly string[];
  readonly options: Map<string, string>;
}

/** What `snap list` shows for a snap that follows no channel. */
const LOCAL = "-";
const RISKS = ["stable", "candidate", "beta", "edge"];

function fullChannel(channel: string): string {
  if (RISKS.includes(channel.split("/")[0] ?? "")) return `latest/${channel}`;
  return channel.includes("/") ? channel : `${channel}/stable`;
}

/** A channel with nothing of its own follows the next safer one in its track. */
function versionIn({ channels }: StoreSnap, channel: string): string | undefined {
  const [track, risk = ""] = channel.split("/");
  const safer = RISKS.slice(0, RISKS.indexOf(risk) + 1).map((each) => own(channels, `${track}/${each}`));
  return own(channels, channel) ?? safer.findLast(Boolean);
}

const notInstalled = (name: string) => fail(1, `error: snap "${name}" is not installed`);

export class FakeSnapd {
  readonly #installed = new Map<string, Installed>();
  /** The version of each revision that a snap has had, from 1. */
  readonly #revisions = new Map<string, string[]>();
  /** The snaps that snapd does not refresh by itself. */
  readonly held = new Set<string>();
  readonly #busyUntil = new Map<string, number>();

  constructor(
    private readonly disk: FakeFiles,
    private readonly systemd: FakeSystemd,
    private readonly clock: Clock,
    private readonly store: SnapStore,
  ) {}

  /** Starts a change of snapd's own. For `ms` by the machine's clock, it refuses every other change to that snap. */
  autoRefresh(name: string, ms: number): void {
    this.#busyUntil.set(name, this.clock.now().getTime() + ms);
  }

  /** The answer to a change of this snap while another is in progress. */
  conflictOver(name: string): CommandResult {
    if (this.clock.now().getTime() >= (this.#busyUntil.get(name) ?? 0)) return undefined;
    return fail(10, `error: snap "${name}" has "auto-refresh" change in progress`);
  }

  snap(args: readonly string[]): CommandResult {
    const { words, values, has } = parseArguments(args, ["--channel", "--revision"]);
    const [verb, name = "", ...rest] = words;
    const [channel] = values("--channel");
    const installed = this.#installed.get(name);
    if (name.startsWith("/")) return this.#useFile(verb, name, has);
    const conflict = /^(install|refresh|revert|switch|remove|set)$/.test(verb ?? "") && this.conflictOver(name);
    if (conflict) return conflict;
    if (verb === "refresh" && has("--hold")) return this.#hold(words.slice(1));
    if (verb === "refresh" && installed?.channel === LOCAL && !has("--amend")) {
      return fail(1, `error: local snap "${name}" is unknown to the store, use --amend to proceed anyway`);
    }
    if (verb === "list") return this.#list(words.slice(1));
    if (verb === "info") return this.#info(name);
    if (verb === "install" && installed) return { stderr: `snap "${name}" is already installed\n` };
    if (verb === "install") return this.#install(name, fullChannel(channel ?? "stable"), has("--classic"));
    if (verb === "remove" && !installed) return { stderr: `snap "${name}" is not installed\n` };
    if (!/^(refresh|revert|switch|remove|set|get)$/.test(verb ?? ""))
      return fail(64, `error: unknown command "${verb}"`);
    if (!installed) return notInstalled(name);
    if (verb === "refresh") return this.#install(name, fullChannel(channel ?? installed.channel), true);
    if (verb === "revert")
      return this.#revert(name, installed, Number(values("--revision")[0] ?? installed.revision - 1));
    if (verb === "switch") return void this.#installed.set(name, { ...installed, channel: fullChannel(channel ?? "") });
    if (verb === "remove") return this.#remove(name, installed);
    if (verb === "set") return this.#set(name, installed, rest);
    const value = installed.options.get(rest[0] ?? "");
    return value === undefined
      ? fail(1, `error: snap "${name}" has no "${rest[0]}" configuration option`)
      : `${value}\n`;
  }

  #hold(names: readonly string[]): CommandResult {
    const missing = names.find((name) => !this.#installed.has(name));
    if (missing) return notInstalled(missing);
    for (const name of names) this.held.add(name);
    return undefined;
  }

  #useFile(verb: string | undefined, path: string, has: (flag: string) => boolean): CommandResult {
    const content = this.disk.read(path);
    if (!content?.startsWith("{")) return fail(1, `error: cannot open snap "${path}"`);
    const { name, version, ...snap } = JSON.parse(content);
    if (verb === "info") return lines([`path: "${path}"`, `name: ${name}`, `version: ${version} -`]);
    if (!has("--dangerous")) return fail(1, `error: cannot find signatures with metadata for snap "${path}"`);
    return this.conflictOver(name) ?? this.#mount(name, snap, version, LOCAL, has("--classic"));
  }

  #install(name: string, channel: string, allowClassic: boolean): CommandResult {
    const snap = own(this.store, name);
    if (!snap) return fail(1, `error: snap "${name}" not found`);
    const version = versionIn(snap, channel);
    if (version === undefined) return fail(1, `error: snap "${name}" is not available on ${channel}`);
    return this.#mount(name, snap, version, channel, allowClassic);
  }

  #mount(name: string, snap: StoreSnap, version: string, channel: string, allowClassic: boolean): CommandResult {
    if (snap.classic && !allowClassic) {
      return fail(1, `error: This revision of snap "${name}" was published using classic confinement`);
    }
    const before = this.#installed.get(name);
    if (before?.version === version && channel !== LOCAL) {
      this.#installed.set(name, { ...before, channel });
      return { stderr: `snap "${name}" has no updates available\n` };
    }
    const revisions = [...((before && this.#revisions.get(name)) ?? []), version];
    const revision = revisions.length;
    this.#revisions.set(name, revisions);
    const units = (snap.services ?? []).map((service) => `snap.${name}.${service}.service`);
    this.#installed.set(name, { version, revision, channel, units, options: before?.options ?? new Map() });
    const { disk, systemd } = this;
    disk.write(`/snap/${name}/${revision}/meta/snap.yaml`, `name: ${name}\nversion: ${version}\n`);
    if (before) disk.copyTree(`/var/snap/${name}/current`, `/var/snap/${name}/${revision}`);
    for (const data of [revision, "common"]) disk.makeDirectory(`/var/snap/${name}/${data}`);
    for (const root of ["/snap", "/var/snap"]) disk.link(`${revision}`, `${root}/${name}/current`);
    disk.link("/usr/bin/snap", `/snap/bin/${name}`);
    for (const unit of units) {
      if (!before) systemd.install(unit, `/etc/systemd/system/${unit}`);
      else if (systemd.isEnabled(unit)) systemd.restart(unit);
    }
    return `${name} (${channel}) ${version} ${before ? "refreshed" : "installed"}\n`;
  }

  #revert(name: string, installed: Installed, revision: number): CommandResult {
    const version = this.#revisions.get(name)?.[revision - 1];
    if (!version) return fail(1, `error: cannot revert "${name}": no revision to revert to`);
    this.#installed.set(name, { ...installed, version, revision });
    for (const root of ["/snap", "/var/snap"]) this.disk.link(`${revision}`, `${root}/${name}/current`);
    for (const unit of installed.units) if (this.systemd.isEnabled(unit)) this.systemd.restart(unit);
    return `${name} reverted to ${version}\n`;
  }

  #remove(name: string, { units }: Installed): CommandResult {
    for (const unit of units) {
      this.systemd.stop(unit);
      this.systemd.setEnabled(unit, false);
      this.disk.remove(`/etc/systemd/system/${unit}`);
    }
    for (const root of ["/snap", "/snap/bin", "/var/snap"]) this.disk.remove(`${root}/${name}`);
    this.#installed.delete(name);
    return `${name} removed\n`;
  }

  #set(name: string, { options }: Installed, pairs: readonly string[]): CommandResult {
    for (const pair of pairs) {
      const [, key, value = ""] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
      if (!key) return fail(1, `error: invalid configuration: "${pair}" (want key=value)`);
      options.set(key, value);
      // What the configure hook of many daemons' snaps does.
      if (key === "args") this.disk.write(`/var/snap/${name}/current/args`, `${value}\n`);
    }
    return undefined;
  }

  #list(names: readonly string[]): CommandResult {
    const rows = [...this.#installed]
      .filter(([name]) => names.length === 0 || names.includes(name))
      .map(([name, { version, revision, channel }]) => `${name}  ${version}  ${revision}  ${channel}  canonical**  -`);
    if (rows.length === 0 && names.length > 0) return fail(1, "error: no matching snaps installed");
    return lines(["Name  Version  Rev  Tracking  Publisher  Notes", ...rows.sort()]);
  }

  #info(name: string): CommandResult {
    const snap = own(this.store, name);
    if (!snap) return fail(1, `error: no snap found for "${name}"`);
    const tracks = new Set(Object.keys(snap.channels).map((channel) => channel.split("/")[0]));
    const rows = [...tracks]
      .flatMap((track) => RISKS.map((risk) => `${track}/${risk}`))
      .map((channel) => {
        const version = own(snap.channels, channel);
        const release = version && `${version} 2026-01-01 (1) 10MB ${snap.classic ? "classic" : "-"}`;
        return `  ${channel}: ${release ?? (versionIn(snap, channel) ? "^" : "--")}`;
      });
    const installed = this.#installed.get(name);
    const tracking = installed ? [`tracking: ${installed.channel}`] : [];
    const current = installed ? [`installed: ${installed.version} (${installed.revision}) 10MB -`] : [];
    return lines([`name: ${name}`, ...tracking, "channels:", ...rows, ...current]);
  }
}
