/** Where a snap of etcd comes from: a channel of the store, or the `etcd` resource. */

import { blocked, maintenance, observe } from "../../../juju/index.ts";
import { runTo } from "../../../machine/command.ts";
import {
  inspectSnapFile,
  installSnap,
  LOCAL,
  sideloadSnap,
  snapFile,
  surveySnap,
  versionInStore,
} from "../../../machine/snaps.ts";
import { isSince, lacksEtcdutl, SERIES, SNAP, seriesOf } from "../daemon/snap.ts";
import type { Etcd } from "../declarations.ts";

export interface Source {
  /** For the operator, such as `channel 3.5/stable`. */
  readonly name: string;
  readonly file: string | undefined;
  readonly version: string;
  readonly series: string;
  readonly isInstalled: boolean;
  install(): Promise<void>;
}

/** What the operator has asked for, if anything. The store is asked only about a channel that the snap is not on. */
export async function askedSource(context: Etcd): Promise<Source | undefined> {
  const { channel } = context.options;
  const path = await context.model.resource("etcd");
  if (path) return fileSource(context, path);
  return channel ? requireChannel(context, channel) : undefined;
}

export async function requireChannel(context: Etcd, channel: string): Promise<Source> {
  const source = await channelSource(context, channel);
  if (source) return source;
  const advice = channel === context.options.channel && {
    mend: `juju config ${context.model.app.name} --reset channel`,
  };
  const details = { code: "no-such-channel", subject: "option channel", isBrief: true, ...advice };
  throw blocked(`The etcd snap has no channel ${channel}: set the channel option to one that it has`, details);
}

export async function channelSource({ host, model }: Etcd, channel: string): Promise<Source | undefined> {
  const installed = await surveySnap(host, SNAP.name);
  const isInstalled = installed?.channel === channel;
  const version = isInstalled ? installed.version : await versionInStore(host, SNAP.name, channel);
  if (!version) return undefined;
  async function install() {
    await model.unit.setStatus(maintenance("Installing etcd"));
    await installSnap(host, SNAP, channel);
  }
  return { name: `channel ${channel}`, file: undefined, version, series: seriesOf(version), isInstalled, install };
}

async function fileSource(context: Etcd, path: string): Promise<Source> {
  const { host, model } = context;
  const [installed, file] = [await surveySnap(host, SNAP.name), snapFile(host, path)];
  const { name, version } =
    installed?.channel === file.source
      ? { ...SNAP, ...installed }
      : await observe(context, { on: ["snap", file] }, () => inspectSnapFile(host, file));
  if (name !== SNAP.name) throw blocked(`etcd.snap holds the ${name} snap: attach etcd`);
  const isInstalled = installed?.channel === LOCAL ? installed.version === version : installed?.channel === file.source;
  async function install() {
    await model.unit.setStatus(maintenance("Installing etcd"));
    await sideloadSnap(host, SNAP, file);
  }
  return { name: "the etcd resource", file: path, version, series: seriesOf(version), isInstalled, install };
}

/** Refuses a snap that this charm could not look after. The store does not tell a snap's commands, but a file does. */
export async function requireUsable({ host }: Etcd, { name, file, version, series }: Source): Promise<void> {
  if (!SERIES.some((each) => each === series))
    throw blocked(`Not installing etcd ${version} from ${name}: this charm runs ${SERIES.join(", ")}`);
  if (!file || !isSince("3.6", series)) return;
  const info = await runTo("read etcd.snap", host, ["snap", "info", file]);
  if (!info.includes("etcd.etcdutl")) throw blocked(lacksEtcdutl(version));
}
