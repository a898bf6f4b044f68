/** Installing nginx, and changing the configuration of one that runs, with proof that it took. */

import * as v from "valibot";
import { type Context, maintenance, unitRecord } from "../../../juju/index.ts";
import { installPackages } from "../../../machine/apt.ts";
import { SetupError } from "../../../machine/command.ts";
import { retireDaemon } from "../../../machine/daemon.ts";
import { ensureAbsent, ensureFile, isCurrent, PUBLIC } from "../../../machine/files.ts";
import type { Host } from "../../../machine/host.ts";
import { tryRequest } from "../../../machine/http.ts";
import { oneLine } from "../../../machine/messages.ts";
import { poll } from "../../../machine/poll.ts";
import { holderOfPort } from "../../../machine/sockets.ts";
import { ensureSysctl, unlessSetElsewhere } from "../../../machine/sysctl.ts";
import { activeState, alwaysRestart, reloadUnits, systemctl } from "../../../machine/systemd.ts";
import { httpUrl } from "../../../net/url.ts";
import { CLOSING_FLAG, CONFIG, ERROR_LOG, editionIn, STATUS_SERVER, TLS_DIRECTORY } from "./config.ts";

export const UNIT = "nginx.service";
const CANDIDATE = `${CONFIG}.candidate`;
const PATIENCE_MS = 15_000;
const NOTICE_MS = 1500;

/**
 * A backend that loses power sends no reset. By default a watch on it would hang for two hours, and a request on a
 * connection that is passed through for 15 minutes. With these, 20 s and 13 s.
 */
const KEEPALIVE = {
  "net.ipv4.tcp_keepalive_time": "10",
  "net.ipv4.tcp_keepalive_intvl": "3",
  "net.ipv4.tcp_keepalive_probes": "3",
  "net.ipv4.tcp_retries2": "5",
};

export async function installNginx({ host, model }: Context): Promise<void> {
  if (!["/usr/sbin/nginx", "/usr/lib/nginx/modules/ngx_stream_module.so"].every((path) => host.files.stat(path))) {
    await model.unit.setStatus(maintenance("Installing nginx"));
    await installPackages(host, ["nginx", "libnginx-mod-stream"]);
  }
  const name = "50-kubeapi-load-balancer";
  await ensureSysctl(host, name, unlessSetElsewhere(host, name, KEEPALIVE));
}

/**
 * Leaves restarts to systemd or to Pacemaker, never both. An nginx that systemd keeps restarting never looks failed to
 * Pacemaker, which would leave the virtual address with it.
 */
export async function superviseBy({ host, model }: Context, supervisor: "systemd" | "pacemaker"): Promise<void> {
  const loaded = unitRecord({ host, model }, "nginx-supervisor", v.string());
  const dropIn = alwaysRestart(UNIT);
  const isInPlace = supervisor === "systemd" ? isCurrent(host.files, dropIn) : !host.files.stat(dropIn.path);
  if (isInPlace && loaded.read() === supervisor) return;
  // Dropped first, so that the next hook finishes one that is killed before the reload.
  loaded.remove();
  if (supervisor === "systemd") ensureFile(host.files, dropIn);
  else ensureAbsent(host.files, dropIn.path);
  await reloadUnits(host);
  loaded.write(supervisor);
}

export async function retireNginx({ host }: Context): Promise<void> {
  await retireDaemon(host, UNIT);
  ensureAbsent(host.files, TLS_DIRECTORY);
}

/** Resolves to why nginx would not run on this, if that can be told. */
export async function objectionTo(host: Host, content: string, ports: readonly number[]): Promise<string | undefined> {
  for (const port of [STATUS_SERVER.port, ...ports]) {
    const holder = await holderOfPort(host, port);
    if (holder && holder !== "nginx") return `nginx needs port ${port}, which is taken by ${holder}`;
  }
  ensureFile(host.files, { path: CANDIDATE, content, mode: PUBLIC });
  const { code, stderr } = await host.run("nginx", ["-t", "-q", "-c", CANDIDATE]);
  host.files.remove(CANDIDATE);
  return code === 0 ? undefined : `nginx refused its configuration: ${lastComplaint(stderr) ?? oneLine(stderr)}`;
}

/** Whether nginx serves the configuration on disk. One that the charm did not write cannot say, and passes. */
export async function servesItsFile(host: Host): Promise<boolean> {
  const edition = editionIn(host.files.read(CONFIG) ?? "");
  return !edition || (await askStatus(host))?.edition === edition;
}

/** Loads the file by a reload, under which the old workers finish the connections that they have. */
export async function load(host: Host, hasTaken = () => servesItsFile(host)): Promise<void> {
  const isRunning = (await activeState(host, UNIT)) === "active";
  const isLoaded = await withoutKeepAlive(host, isRunning, async () => {
    await systemctl(host, isRunning ? "reload" : "restart", UNIT);
    return poll(host.clock, PATIENCE_MS, hasTaken);
  });
  if (isLoaded) return;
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

/** Without the process id and the line number, so that the status stays the same. */
function lastComplaint(log = ""): string | undefined {
  const complaint = [...log.matchAll(/\[emerg\] (?:\d+#\d+: )?(.*)/g)].at(-1)?.[1];
  return complaint && oneLine(complaint.replace(/ in \S+\.candidate:\d+$/, ""));
}

/** Undefined if nothing listens, and without an edition if what does is not this charm's. */
export async function askStatus(host: Host): Promise<{ edition?: string; version?: string } | undefined> {
  // On a kept-alive connection, an old worker would answer.
  const headers = { connection: "close" };
  const answer = await tryRequest(host, { method: "GET", url: httpUrl(STATUS_SERVER), headers, timeoutMs: 3000 });
  return answer && (/^(?<edition>[\da-f]{64})(?:\/(?<version>\S+))?$/.exec(answer.body)?.groups ?? {});
}
