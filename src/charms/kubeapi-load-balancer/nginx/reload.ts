/** Changing the configuration of a running nginx, with proof that it took. */

import { SetupError } from "../../../machine/command.ts";
import { ensureFile, PUBLIC } from "../../../machine/files.ts";
import type { Host } from "../../../machine/host.ts";
import { tryRequest } from "../../../machine/http.ts";
import { oneLine } from "../../../machine/messages.ts";
import { poll } from "../../../machine/poll.ts";
import { activeState, systemctl } from "../../../machine/systemd.ts";
import { httpUrl } from "../../../net/url.ts";
import { CLOSING_FLAG, CONFIG, ERROR_LOG, type Proxying, renderConfig, STATUS_SERVER } from "./config.ts";

export const UNIT = "nginx.service";
const CANDIDATE = `${CONFIG}.candidate`;
const PATIENCE_MS = 15_000;
const NOTICE_MS = 1500;

export async function check(host: Host, content: string): Promise<void> {
  ensureFile(host.files, { path: CANDIDATE, content, mode: PUBLIC });
  const { code, stderr } = await host.run("nginx", ["-t", "-q", "-c", CANDIDATE]);
  host.files.remove(CANDIDATE);
  if (code !== 0) throw new SetupError(`nginx refused its configuration: ${lastComplaint(stderr) ?? oneLine(stderr)}`);
}

/**
 * The Python charm listens on the status port of every address, and nginx cannot narrow that in one reload: it binds
 * its new sockets before it closes the old. So it first serves everything but the status.
 */
export async function vacateStatusPort(host: Host, proxying: Proxying): Promise<void> {
  const status = await askStatus(host);
  if (status && !status.edition) await load(host, renderConfig(proxying), async () => !(await askStatus(host)));
}

export async function load<T>(host: Host, content: string, hasTaken: () => Promise<T | false>): Promise<T> {
  ensureFile(host.files, { path: CONFIG, content, mode: PUBLIC });
  const isRunning = (await activeState(host, UNIT)) === "active";
  const proof = await withoutKeepAlive(host, isRunning, async () => {
    await systemctl(host, isRunning ? "reload" : "restart", UNIT);
    return poll(host.clock, PATIENCE_MS, hasTaken);
  });
  if (proof) return proof;
  const complaint =
    lastComplaint(host.files.read(ERROR_LOG)) ?? `see ${ERROR_LOG}, and who has port ${STATUS_SERVER.port}`;
  throw new SetupError(`nginx did not take its configuration: ${complaint}`);
}

/** A reload closes the connections that are between two requests, and a busy client would lose the one that it is sending. */
async function withoutKeepAlive<T>(host: Host, hasClients: boolean, reload: () => Promise<T>): Promise<T> {
  ensureFile(host.files, { path: CLOSING_FLAG, content: "", mode: PUBLIC });
  try {
    if (hasClients) await host.clock.sleep(NOTICE_MS);
    const result = await reload();
    // The old workers are told to go a moment after the new ones have started.
    if (hasClients) await host.clock.sleep(NOTICE_MS / 2);
    return result;
  } finally {
    host.files.remove(CLOSING_FLAG);
  }
}

/** The check cannot see that a port is taken. nginx then has to serve the previous file, and to boot on it too. */
export async function orRevert<T>(host: Host, apply: () => Promise<T>): Promise<T> {
  const previous = host.files.read(CONFIG);
  try {
    return await apply();
  } catch (error) {
    if (!(error instanceof SetupError) || previous === undefined) throw error;
    ensureFile(host.files, { path: CONFIG, content: previous, mode: PUBLIC });
    await host.run("systemctl", ["reload-or-restart", UNIT]);
    throw error;
  }
}

/** Without the process id and the line number, so that the status stays the same. */
function lastComplaint(log = ""): string | undefined {
  const complaint = [...log.matchAll(/\[emerg\] (?:\d+#\d+: )?(.*)/g)].at(-1)?.[1];
  return complaint && oneLine(complaint.replace(/ in \S+\.candidate:\d+$/, ""));
}

/** Undefined if nothing listens, and without an edition if what does is not this charm's. */
export async function askStatus(host: Host): Promise<{ edition?: string; version?: string } | undefined> {
  // On a kept-alive connection, an old worker would answer.
  const headers = { connection: "close" };
  const answer = await tryRequest(host, { method: "GET", url: httpUrl(STATUS_SERVER), headers });
  return answer && (/^(?<edition>[\da-f]{64})(?:\/(?<version>\S+))?$/.exec(answer.body)?.groups ?? {});
}
