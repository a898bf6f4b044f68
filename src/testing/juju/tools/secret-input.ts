import { parse } from "yaml";
import { isBefore } from "../../../juju/version.ts";
import type { HookContext } from "../context.ts";
import { own } from "../data.ts";
import { JujuError, UsageError } from "../errors.ts";
import type { SecretChange } from "../secret-buffer.ts";
import { ROTATION_PERIODS, SECRET_KEY } from "../secrets.ts";
import type { Data, SecretMetadata } from "../state.ts";
import type { Call } from "./tool.ts";

export const SECRET_OPTIONS = ["label", "description", "expire", "rotate", "owner", "file"];
const UNITS: Readonly<Record<string, number>> = { h: 3_600_000, m: 60_000, s: 1000 };

/** The unit agent opens the path, so stdin and relative paths do not reach the caller. */
function agentFile(call: Call, path: string): Buffer {
  if (!path.startsWith("/") || /^\/dev\/(stdin$|fd\/)/.test(path)) {
    throw new UsageError(`open ${path}: no such file or directory`);
  }
  try {
    return call.file(path);
  } catch (error) {
    throw error instanceof JujuError ? new UsageError(error.message) : error;
  }
}

function parseMap(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return parse(text, { logLevel: "silent" });
  }
}

function fileEntries(call: Call): [string, string][] {
  const path = call.option("file");
  if (path === undefined) return [];
  const map = parseMap(agentFile(call, path).toString());
  if (typeof map !== "object" || !map || Array.isArray(map)) throw new UsageError(`${path} does not hold a map`);
  return Object.entries(map).map(([key, value]) => [key, String(value)]);
}

/** Since 3.6.9 the limits are larger, and count the base64. */
function checkSize(data: Data, version: string): void {
  const isOld = isBefore(version, "3.6.9");
  const [maxValue, maxTotal] = isOld ? [8 * 1024, 64 * 1024] : [1_000_000, 1_000_000];
  let total = 0;
  for (const [key, value] of Object.entries(data)) {
    const size = Buffer.byteLength(value, isOld ? "base64" : "utf8");
    if (size > maxValue) throw new UsageError(`secret content for key "${key}" too large: ${size} bytes`);
    total += size;
  }
  if (total > maxTotal) throw new UsageError(`secret content too large: ${total} bytes`);
}

function content(context: HookContext, call: Call, firstPair: number): Data | undefined {
  const data: Record<string, string> = {};
  for (const [spec, value] of [...Object.entries(call.pairs(firstPair)), ...fileEntries(call)]) {
    const [, key = "", form] = /^(.*?)(?:#(base64|file))?$/s.exec(spec) ?? [];
    if (!SECRET_KEY.test(key)) throw new UsageError(`key "${key}" not valid`);
    const bytes = form === "file" ? agentFile(call, value) : Buffer.from(value, form ? "base64" : "utf8");
    if (bytes.length > 0 || !context.world.isJuju4) data[key] = bytes.toString("base64");
  }
  checkSize(data, context.world.version);
  return Object.keys(data).length > 0 ? data : undefined;
}

function expiry(text: string, now: Date): Date {
  if (/^([\d.]+[hms])+$/.test(text)) {
    const parts = [...text.matchAll(/([\d.]+)([hms])/g)].map(([, n, unit = ""]) => Number(n) * (UNITS[unit] ?? 0));
    return new Date(parts.reduce((time, part) => time + part, now.getTime()));
  }
  const time = new Date(/^\d{4}-\d\d-\d\dT.*(Z|[-+]\d\d:\d\d)$/.test(text) ? text : Number.NaN);
  if (Number.isNaN(time.getTime())) throw new UsageError(`expire time or duration "${text}" not valid`);
  return time;
}

/** What `secret-add` or `secret-set` asks for. */
export function secretChange(context: HookContext, call: Call, firstPair: number): SecretChange {
  const [label, description, expire, rotate, owner] = SECRET_OPTIONS.map((name) => call.option(name));
  if (owner && owner !== "application" && owner !== "unit") throw new UsageError(`secret owner "${owner}" not valid`);
  if (rotate && own(ROTATION_PERIODS, rotate) === undefined)
    throw new UsageError(`rotate policy "${rotate}" not valid`);
  const metadata: SecretMetadata = {
    ...(label && { label }),
    ...(description && { description }),
    ...(rotate && { rotate }),
    ...(expire && { expire: expiry(expire, context.world.now()) }),
  };
  return { metadata, content: content(context, call, firstPair) };
}
