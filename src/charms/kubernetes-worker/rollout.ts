/** When a worker may restart, and which Kubernetes it runs. The control plane's leader decides both. */
import type { Order, Release } from "../../interfaces/kube-control/index.ts";
import { observe, turns as turnsAmong, waiting } from "../../juju/index.ts";
import { Options } from "../../juju/options.ts";
import { KubeClient } from "../../kubernetes/client.ts";
import { ensureSnaps, NODE_SNAPS, type SnapSet, upgradeAction } from "../../kubernetes/node/snaps.ts";
import { holdSnaps, seriesOf } from "../../machine/snaps.ts";
import { accessAs, connectAsKubelet, nameNode, requestCredentials } from "./credentials.ts";
import type { Worker } from "./declarations.ts";

/** The control plane's leader grants the turns, unless it runs the Python charm. */
export const turns = turnsAmong<Worker>("coordinator", {
  batch: ({ options }, units) => options["rollout-batch"](units),
  async via({ model, need }) {
    const [relation] = await model.relations("kube-control");
    return relation && (await need(requestCredentials)).isFromLeader ? relation : undefined;
  },
});

/** A Python control plane never clears what one of ours has left in application data. */
const isLedByPython = async ({ want }: Worker) => (await want(requestCredentials))?.isFromLeader === false;

/** Under a control plane that does not say, its API server is asked. */
async function findRelease(context: Worker): Promise<Release> {
  const announced = await context.relations["kube-control"].release();
  if (announced && !(await isLedByPython(context))) return announced;
  const api = await context.need(connectAsKubelet);
  const ask = async () => (await api.get<{ gitVersion: string }>("/version"))?.gitVersion ?? false;
  const version = await observe(context, { on: ["API version"] }, ask);
  if (!version) throw waiting("Waiting for the API server to tell its version");
  return { version: version.replace(/^v/, ""), channel: `${seriesOf(version)}/stable` };
}

export async function readOrder(context: Worker): Promise<Order | undefined> {
  const order = await context.relations["kube-control"].order();
  return order && !(await isLedByPython(context)) ? order : undefined;
}

const SNAPS: SnapSet<Worker> = {
  snaps: NODE_SNAPS,
  turns,
  follows: findRelease,
  order: readOrder,
  name: nameNode,
  client: connectAsKubelet,
};

export const installSnaps = (context: Worker) => ensureSnaps(context, SNAPS);

/** snapd would restart every worker's kubelet within hours of a release, with no canary and no way back. */
export async function holdRefreshes({ host, need }: Worker): Promise<void> {
  await need(installSnaps);
  await holdSnaps(
    host,
    NODE_SNAPS.map(({ name }) => name),
  );
}

export function describeHabits(context: Worker): Promise<void> {
  const batch = `${Options.of(context).raw["rollout-batch"] ?? ""}`.trim();
  return context.relations["kube-control"].describeHabits({ channel: context.options.channel, batch });
}

/** kube-proxy may read every Node, and the kubelet only its own. */
export const upgrade = upgradeAction(
  SNAPS,
  async (context) => new KubeClient(context.host, await accessAs(context, "proxy")),
);
