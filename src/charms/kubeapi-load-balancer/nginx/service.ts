import { isDeepStrictEqual } from "node:util";
import * as v from "valibot";
import { blocked, maintenance, Unmet } from "../../../juju/index.ts";
import { isSetback } from "../../../juju/status.ts";
import { untilRestart } from "../../../kubernetes/component.ts";
import { installPackages } from "../../../machine/apt.ts";
import { retireDaemon } from "../../../machine/daemon.ts";
import { ensureAbsent, ensureFile, isCurrent, PUBLIC } from "../../../machine/files.ts";
import { fingerprint } from "../../../machine/fingerprint.ts";
import { StoredRecord } from "../../../machine/record.ts";
import { ensureSysctl } from "../../../machine/sysctl.ts";
import { alwaysRestart, enableUnit, reloadUnits } from "../../../machine/systemd.ts";
import type { Identity } from "../../../pki/store.ts";
import { type Balancer, myTurn } from "../declarations.ts";
import { CLOSING_FLAG, CONFIG, type Proxying, renderConfig, TLS_DIRECTORY } from "./config.ts";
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
type Accepted = Tuning & Partial<Pick<Proxying, "isPassthrough" | "idleSeconds">>;
const acceptedSchema = v.object({
  main: v.array(change),
  events: v.array(change),
  http: v.array(change),
  isPassthrough: v.optional(v.boolean()),
  idleSeconds: v.optional(v.number()),
});

/** Only nginx can tell a good directive from a bad one, so the options' last good values are kept here. */
const acceptedSettings = ({ host, model }: Balancer) =>
  new StoredRecord<Accepted>(host.files, `${model.stateDir}/nginx-tuning.json`, 1, acceptedSchema);

/**
 * Makes nginx serve this. New options are tried by one unit at a time. While they wait, or if nginx refuses them, it goes
 * on following backends and certificates without them.
 */
export async function ensureNginx(context: Balancer, identity: Identity, wanted: Proxying): Promise<void> {
  const { host, need, report } = context;
  await chooseSupervisor(context);
  const record = acceptedSettings(context);
  const last: Accepted = record.read() ?? wanted.tuning;
  const { isPassthrough = wanted.isPassthrough, idleSeconds = wanted.idleSeconds, ...tuning } = last;
  const accepted = { ...wanted, isPassthrough, idleSeconds, tuning };
  const isNew = !isDeepStrictEqual(accepted, wanted);
  try {
    if (isNew && (await askStatus(host))?.edition) await (await need(myTurn)).take();
    await serve(context, identity, wanted);
    record.write({ ...wanted.tuning, isPassthrough: wanted.isPassthrough, idleSeconds: wanted.idleSeconds });
  } catch (error) {
    if (!isNew || !isSetback(error)) throw error;
    await serve(context, identity, accepted);
    if (error instanceof Unmet) return report(error);
    (await need(myTurn)).halt();
    report(blocked(`Invalid option ${changedOptions(accepted, wanted).join(" or ")}: ${error.message}`));
  }
}

function changedOptions(before: Proxying, after: Proxying): string[] {
  return [
    ...CONTEXTS.filter((name) => !isDeepStrictEqual(before.tuning[name], after.tuning[name])).map(optionOf),
    ...(before.isPassthrough === after.isPassthrough ? [] : ["tls-passthrough"]),
    ...(before.idleSeconds === after.idleSeconds ? [] : ["proxy_read_timeout"]),
  ];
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
    await enableUnit(host, UNIT);
    version = await orRevert(host, async () => {
      await vacateStatusPort(host, proxying);
      return load(host, config.content, versionServing);
    });
  }
  // A hook that was killed may have left it.
  ensureAbsent(host.files, CLOSING_FLAG);
  await model.unit.setWorkloadVersion(version);
}

/**
 * Leaves restarts to systemd or to Pacemaker, never both. An nginx that systemd keeps restarting never looks failed to
 * Pacemaker, which would leave the virtual address with it.
 */
async function chooseSupervisor({ host, model, relations }: Balancer): Promise<void> {
  const supervisor = (await relations.ha.isClustered()) ? "pacemaker" : "systemd";
  const loaded = new StoredRecord(host.files, `${model.stateDir}/nginx-supervisor.json`, 1, v.string());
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

export async function retireNginx({ host }: Balancer): Promise<void> {
  await retireDaemon(host, UNIT);
  ensureAbsent(host.files, TLS_DIRECTORY);
}
