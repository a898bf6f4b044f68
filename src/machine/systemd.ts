import * as v from "valibot";
import { runTo } from "./command.ts";
import { type FileSpec, PUBLIC } from "./files.ts";
import type { Host } from "./host.ts";
import { readJson } from "./json.ts";
import { oneLine } from "./messages.ts";

const UNITS = "/etc/systemd/system";

/** A list is a command line, and is quoted so that systemd expands nothing in it. */
export type Line = string | number | readonly string[];
/** A key is repeated for each of `lines`, or for each of a list of command lines. */
export type UnitValue = Line | readonly (readonly string[])[] | { readonly lines: readonly Line[] };
export type UnitSections = Readonly<Record<string, Readonly<Record<string, UnitValue>>>>;

export const unitPath = (unit: string): string => `${UNITS}/${unit}`;

/** Whether the unit has a file. It costs no process. */
export const isInstalled = ({ files }: Host, unit: string): boolean =>
  [UNITS, "/usr/local/lib/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system"].some((directory) =>
    files.stat(`${directory}/${unit}`),
  );

export function unitFile(unit: string, sections: UnitSections): FileSpec {
  return { path: unitPath(unit), content: renderUnit(sections), mode: PUBLIC };
}

export function dropIn(unit: string, name: string, sections: UnitSections): FileSpec {
  return unitFile(`${unit}.d/${name}.conf`, sections);
}

/** Keeps systemd from giving up on a daemon whose dependencies are slow to come back. */
export function alwaysRestart(unit: string): FileSpec {
  return dropIn(unit, "always-restart", {
    Unit: { StartLimitIntervalSec: 0 },
    Service: { Restart: "always", RestartSec: 2 },
  });
}

function renderUnit(sections: UnitSections): string {
  const renderKey = ([key, value]: [string, UnitValue]) => linesOf(value).map((line) => `${key}=${renderLine(line)}\n`);
  return Object.entries(sections)
    .map(([name, values]) => `[${name}]\n${Object.entries(values).flatMap(renderKey).join("")}`)
    .join("\n");
}

function linesOf(value: UnitValue): readonly Line[] {
  if (typeof value !== "object") return [value];
  if ("lines" in value) return value.lines;
  return value.some(Array.isArray) ? value : [value as readonly string[]];
}

function renderLine(line: Line): string {
  const quote = (word: string) => JSON.stringify(word).replaceAll("$", () => "$$");
  const text = typeof line === "object" ? line.map(quote).join(" ") : `${line}`.replace(/\s+/g, " ");
  return text.replaceAll("%", "%%");
}

export const isUnitFile = ({ path }: FileSpec): boolean => path.startsWith(`${UNITS}/`);

export type Verb = "start" | "restart" | "reload" | "stop" | "disable";

export async function systemctl(host: Host, verb: Verb, unit: string): Promise<void> {
  await runTo(`${verb} ${unit}`, host, ["systemctl", verb, unit], { timeoutMs: 5 * 60_000 });
}

/** Makes the unit start at boot, which takes no reload. */
export async function enableUnit(host: Host, unit: string): Promise<void> {
  await runTo(`enable ${unit}`, host, ["systemctl", "enable", "--no-reload", unit]);
}

/** Slow, since systemd runs all its generators and reads all its units again. */
export async function reloadUnits(host: Host): Promise<void> {
  await runTo("reload systemd", host, ["systemctl", "daemon-reload"]);
}

/** `active`, `activating` (which includes waiting to be restarted), `inactive`, `failed` and so on. */
export async function activeState(host: Host, unit: string): Promise<string> {
  return (await host.run("systemctl", ["is-active", unit])).stdout.trim();
}

/** `run` is the id of its present or last run, and `restarts` counts those that systemd has begun by itself. */
export async function stateOf(host: Host, unit: string): Promise<{ state: string; run: string; restarts: number }> {
  const { stdout } = await host.run("systemctl", ["show", "--property=ActiveState,InvocationID,NRestarts", unit]);
  const {
    ActiveState = "",
    InvocationID = "",
    NRestarts = 0,
  } = Object.fromEntries(stdout.split("\n").map((line) => line.split("=")));
  return { state: ActiveState, run: InvocationID, restarts: Number(NRestarts) };
}

/** Differs each time that the unit starts, and is undefined while it is stopped. It costs no process. */
export function invocationOf(host: Host, unit: string): string | undefined {
  return host.files.readLink(`/run/systemd/units/invocation:${unit}`);
}

/** The last lines of one run, by default the last. */
export async function journalOf(host: Host, unit: string, run?: string, ...filters: string[]): Promise<string[]> {
  const match = [`_SYSTEMD_UNIT=${unit}`, `_SYSTEMD_INVOCATION_ID=${run ?? (await stateOf(host, unit)).run}`];
  const args = [...match, ...filters, "--lines=50", "--output=cat", "--no-pager", "--quiet"];
  return (await host.run("journalctl", args)).stdout.split("\n").filter((line) => line.trim());
}

const LIKE_AN_ERROR = /^[EF]\d{4} |^(?![IW]\d{4} ).*\b(error|fatal|panic|emerg)\b/i;

/**
 * The daemon's own account of one run, by default its last: what it told the journal is fatal, or its last line that
 * looks like an error, or else its last line.
 */
export async function lastWords(host: Host, unit: string, run?: string): Promise<string> {
  const id = run ?? (await stateOf(host, unit)).run;
  const fatal = await journalOf(host, unit, id, "--priority=crit");
  const lines = fatal.length > 0 ? fatal.slice(-1) : await journalOf(host, unit, id);
  return oneLine(gistOf(lines.findLast((line) => LIKE_AN_ERROR.test(line)) ?? lines.at(-1) ?? ""));
}

/** A line in JSON, as etcd writes from 3.5 on, would fill a status with its time and its stack. */
function gistOf(line: string): string {
  const entry = readJson(v.object({ msg: v.string(), error: v.optional(v.string()) }), line);
  return entry ? [entry.msg, entry.error].filter(Boolean).join(": ") : line;
}

/** Whether this machine is a container, which shares its kernel's settings with its host. */
export const isContainer = (host: Host): boolean => host.files.stat("/run/systemd/container") !== undefined;
