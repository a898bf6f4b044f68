/** How to ask a daemon whether it is well. That is kept on disk, so it describes the settings that the daemon runs on. */
import { type FileSpec, PRIVATE } from "./files.ts";
import type { Host, HttpRequest } from "./host.ts";
import { tryRequest } from "./http.ts";
import { RECORDS } from "./record.ts";

/** Credentials are given as paths, and read for each request. */
export interface Probe {
  /** Answers 200 while the daemon does its job. */
  readonly url: string;
  readonly ca?: string;
  readonly cert?: string;
  readonly key?: string;
  /** Holds a bearer token. */
  readonly token?: string;
  /** A program that the watchdog runs with `silent` when the daemon stops answering, and with `answering` afterwards. */
  readonly onSilence?: string;
  /** The path that the watchdog asks for, if `/version` can keep it waiting. Any answer will do. */
  readonly pulse?: string;
}

export const PROBES = `${RECORDS}/probes`;
/** One to a line, for the watchdog's shell to read. */
export const PROBE_FIELDS = ["url", "ca", "cert", "key", "token", "onSilence", "pulse"] as const;
const VERSION = "1";
const TIMEOUT_MS = 3000;

export const probePath = (unit: string): string => `${PROBES}/${unit}`;

export function probeFile(unit: string, probe: Probe): FileSpec {
  const lines = [VERSION, ...PROBE_FIELDS.map((field) => probe[field]?.replaceAll("\n", "") ?? "")];
  return { path: probePath(unit), content: `${lines.join("\n")}\n`, mode: PRIVATE };
}

/** The probe that the daemon was last started with. */
export function probeOf({ files }: Host, unit: string): Probe | undefined {
  const [version, url, ...rest] = files.read(probePath(unit))?.split("\n") ?? [];
  if (version !== VERSION || !url) return undefined;
  return { ...Object.fromEntries(PROBE_FIELDS.slice(1).map((field, index) => [field, rest[index] || undefined])), url };
}

export function requestOf({ files }: Host, probe: Probe): HttpRequest {
  const [ca, cert, key, token] = [probe.ca, probe.cert, probe.key, probe.token].map((path) => path && files.read(path));
  return {
    method: "GET",
    url: probe.url,
    tls: ca ? { ca, cert, key } : undefined,
    headers: token ? { authorization: `Bearer ${token.trim()}` } : undefined,
    timeoutMs: TIMEOUT_MS,
  };
}

export async function passes(host: Host, probe: Probe): Promise<boolean> {
  return (await tryRequest(host, requestOf(host, probe)))?.status === 200;
}
