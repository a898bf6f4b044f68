import { isDeepStrictEqual } from "node:util";
import * as v from "valibot";
import { blocked, maintenance } from "../../../juju/index.ts";
import { untilRestart } from "../../../kubernetes/component.ts";
import { installPackages } from "../../../machine/apt.ts";
import { SetupError } from "../../../machine/command.ts";
import { retireDaemon } from "../../../machine/daemon.ts";
import { ensureAbsent, ensureFile, isCurrent, PUBLIC } from "../../../machine/files.ts";
import { fingerprint } from "../../../machine/fingerprint.ts";
import { StoredRecord } from "../../../machine/record.ts";
import { ensureSysctl } from "../../../machine/sysctl.ts";
import { alwaysRestart, enableUnit, reloadUnits } from "../../../machine/systemd.ts";
import type { Identity } from "../../../pki/store.ts";
import type { Balancer } from "../declarations.ts";
import { CONFIG, type Proxying, renderConfig, TLS_DIRECTORY } from "./config.ts";
import { askStatus, check, load, orRevert, UNIT, vacateStatusPort } from "./reload.ts";
import { CONTEXTS, optionOf, type Tuning } from "./tuning.ts";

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

const change = v.union([
  v.object({ set: v.tupleWithRest([v.string()], v.string()) }),
  v.object({ remove: v.string() }),
]);
const tuningSchema = v.object({ main: v.array(change), events: v.array(change), http: v.array(change) });

/** Only nginx can tell a good directive from a bad one, so the options' last good values are kept here. */
const acceptedTuning = ({ host, model }: Balancer) =>
  new StoredRecord<Tuning>(host.files, `${model.stateDir}/nginx-tuning.json`, 1, tuningSchema);

/** Makes nginx serve this. If it refuses new directives, it goes on following backends and certificates without them. */
export async function ensureNginx(context: Balancer, identity: Identity, proxying: Proxying): Promise<void> {
  const record = acceptedTuning(context);
  const accepted = record.read();
  try {
    await serve(context, identity, proxying);
    record.write(proxying.tuning);
  } catch (error) {
    if (!(error instanceof SetupError && accepted) || isDeepStrictEqual(accepted, proxying.tuning)) throw error;
    await serve(context, identity, { ...proxying, tuning: accepted });
    const changed = CONTEXTS.filter((name) => !isDeepStrictEqual(accepted[name], proxying.tuning[name]));
    context.report(blocked(`Invalid option ${changed.map(optionOf).join(" or ")}: ${error.message}`));
  }
}

/**
 * nginx is asked what it serves. A change is checked, and then applied by a reload, under which the old workers finish
 * the connections that they have.
 */
async function serve(context: Balancer, identity: Identity, proxying: Proxying): Promise<void> {
  const { host, model } = context;
  const edition = fingerprint(renderConfig(proxying, ""), identity.ca, identity.server.cert);
  const config = { path: CONFIG, content: renderConfig(proxying, edition), mode: PUBLIC };
  const versionServing = () =>
    untilRestart(context, UNIT, [edition], async () => {
      const status = await askStatus(host);
      return status?.edition === edition && (status.version ?? false);
    });

  let version = isCurrent(host.files, config) && (await versionServing());
  if (!version) {
    await check(host, config.content);
    await keepRunning(context);
    version = await orRevert(host, async () => {
      await vacateStatusPort(host, proxying);
      return load(host, config.content, versionServing);
    });
  }
  await model.unit.setWorkloadVersion(version);
}

async function keepRunning(context: Balancer): Promise<void> {
  const { host } = context;
  await enableUnit(host, UNIT);
  // Until something is accepted, an earlier hook may have been killed between the two.
  if (ensureFile(host.files, alwaysRestart(UNIT)) || !acceptedTuning(context).read()) await reloadUnits(host);
}

export async function retireNginx({ host }: Balancer): Promise<void> {
  await retireDaemon(host, UNIT);
  ensureAbsent(host.files, TLS_DIRECTORY);
}
