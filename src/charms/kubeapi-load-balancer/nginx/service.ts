import { maintenance } from "../../../juju/index.ts";
import { untilRestart } from "../../../kubernetes/component.ts";
import { installPackages } from "../../../machine/apt.ts";
import { oneLine, runTo, SetupError } from "../../../machine/command.ts";
import { retireDaemon } from "../../../machine/daemon.ts";
import { ensureAbsent, ensureFile, isCurrent, PUBLIC } from "../../../machine/files.ts";
import { fingerprint } from "../../../machine/fingerprint.ts";
import { type Host, UnreachableError } from "../../../machine/host.ts";
import { poll } from "../../../machine/poll.ts";
import { ensureSysctl } from "../../../machine/sysctl.ts";
import { activeState, alwaysRestart, enableUnit, reloadUnits, systemctl } from "../../../machine/systemd.ts";
import { httpUrl } from "../../../net/url.ts";
import type { Identity } from "../../../pki/store.ts";
import type { Balancer } from "../declarations.ts";
import { type Proxying, renderConfig, STATUS_SERVER, TLS_DIRECTORY } from "./config.ts";

const UNIT = "nginx.service";
const CONFIG = "/etc/nginx/nginx.conf";
const CANDIDATE = "/etc/nginx/nginx.conf.candidate";
const PATIENCE_MS = 15_000;

/** A backend that loses power sends no reset. By default a watch on it would hang for two hours; with these, 20 s. */
const KEEPALIVE = {
  "net.ipv4.tcp_keepalive_time": "10",
  "net.ipv4.tcp_keepalive_intvl": "3",
  "net.ipv4.tcp_keepalive_probes": "3",
};

export async function installNginx({ host, model }: Balancer): Promise<void> {
  if (!["/usr/sbin/nginx", "/usr/lib/nginx/modules/ngx_stream_module.so"].every((path) => host.files.stat(path))) {
    await model.unit.setStatus(maintenance("Installing nginx"));
    await installPackages(host, ["nginx", "libnginx-mod-stream"]);
  }
  await ensureSysctl(host, "50-kubeapi-load-balancer", KEEPALIVE);
}

/**
 * Makes nginx serve exactly this. It is asked what it serves. A change is checked, and then applied by a reload,
 * under which the old workers finish the connections that they have.
 */
export async function ensureNginx(context: Balancer, identity: Identity, proxying: Proxying): Promise<void> {
  const { host } = context;
  const edition = fingerprint(renderConfig(proxying, ""), identity.ca, identity.server.cert);
  const config = { path: CONFIG, content: renderConfig(proxying, edition), mode: PUBLIC };
  const isServing = () => untilRestart(context, UNIT, [edition], () => serves(host, edition));
  if (isCurrent(host.files, config) && (await isServing())) return;

  ensureFile(host.files, { ...config, path: CANDIDATE });
  await runTo("apply the nginx configuration", host, ["nginx", "-t", "-q", "-c", CANDIDATE]);
  const previous = host.files.read(CONFIG);
  host.files.rename(CANDIDATE, CONFIG);
  ensureFile(host.files, alwaysRestart(UNIT));
  await enableUnit(host, UNIT);
  await reloadUnits(host);
  await systemctl(host, (await activeState(host, UNIT)) === "active" ? "reload" : "restart", UNIT);

  if (await poll(host.clock, PATIENCE_MS, isServing)) return;
  // The check cannot see that a port is taken. nginx still serves the previous file, and must boot on it too.
  if (previous !== undefined) ensureFile(host.files, { ...config, content: previous });
  const complaint = host.files
    .read("/var/log/nginx/error.log")
    ?.match(/\[emerg\].*/g)
    ?.at(-1);
  throw new SetupError(`nginx did not take its configuration: ${oneLine(complaint ?? "see /var/log/nginx/error.log")}`);
}

async function serves(host: Host, edition: string): Promise<boolean> {
  try {
    // On a kept-alive connection, an old worker would answer.
    return (
      (await host.request({ method: "GET", url: httpUrl(STATUS_SERVER), headers: { connection: "close" } })).body ===
      edition
    );
  } catch (error) {
    if (error instanceof UnreachableError) return false;
    throw error;
  }
}

export async function retireNginx({ host }: Balancer): Promise<void> {
  await retireDaemon(host, UNIT);
  ensureAbsent(host.files, TLS_DIRECTORY);
}
