/** Gateway API's kinds are no part of Kubernetes. Those that are missing are installed, and none is ever changed or removed. */
import type { KubernetesObject } from "@kubernetes/client-node";
import * as v from "valibot";
import { parse } from "yaml";
import { reconcile } from "../../../juju/doctor/fault.ts";
import { blocked, maintenance, onSetback, unitRecord } from "../../../juju/index.ts";
import type { KubeClient } from "../../../kubernetes/client.ts";
import { download } from "../../../machine/download.ts";
import { poll } from "../../../machine/poll.ts";
import { withScratch } from "../../../machine/scratch.ts";
import type { ControlPlane } from "../declarations.ts";
import { GATEWAY_API_VERSION } from "../options.ts";
import { GATEWAY_API } from "./gateway-objects.ts";

/** Of the standard channel's files, by the kind that each defines. */
const SUMS = {
  backendtlspolicies: "9b8818172153d72f9c84032db0be0a4a657277d13f5bbc22226ad9481ff57971",
  gatewayclasses: "234ad4b2757ee1b3596a4187bb98df071c5bbdd9e1806f692f2dbf8387e6bef4",
  gateways: "7416e8300eb4d8c0a71a23445609075bbacbe8bc80104584b019cfe1ebe77c31",
  grpcroutes: "979f4125d44d3df24659ba00d1d04ff8e76c45423193e8aae82dd5810d7827df",
  httproutes: "682203b109baecb18d38073a578f7bc2c17d22fe9b0c27bf030850abe014c370",
  referencegrants: "a8902c486eed0b7339f5bb8a476ccaba0918eb038048402bdc01cbb69b0fbb51",
  tlsroutes: "818e4827c469a40e2527a2851591e656782c50fea8dd44812c900d219da09345",
};
const DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const PATIENCE_MS = 15_000;

async function missingKinds(api: KubeClient): Promise<[kind: string, digest: string][]> {
  const served = (await api.get<{ resources: { name: string }[] }>(`/apis/${GATEWAY_API}/v1`))?.resources ?? [];
  return Object.entries(SUMS).filter(([kind]) => !served.some(({ name }) => name === kind));
}

/** Resolves to whether the cluster has them all. If not, the status says why. */
export async function installGatewayApi(context: ControlPlane, api: KubeClient): Promise<boolean> {
  const { event, model, options, report } = context;
  const missing = await missingKinds(api);
  if (missing.length === 0) return true;

  // A source that is out of reach must not slow every hook.
  const record = unitRecord(context, "gateway-api-failure", v.object({ source: v.string(), reason: v.string() }));
  const [source, last] = [options["gateway-api-source"], record.read()];
  const isRetry = last?.source === source && !["update-status", "reconcile"].includes(event.name);
  const reason = isRetry
    ? last.reason
    : await install(context, api, missing).catch(onSetback(({ message }) => message));
  if (!reason) {
    record.remove();
    return true;
  }
  record.write({ source, reason });
  const cause = `Gateways serve only Ingresses. Apply Gateway API ${GATEWAY_API_VERSION}, or set gateway-api-source: ${reason}`;
  report(blocked(cause, { code: "no-gateway-api", mend: reconcile(model.unit.name), isBrief: true }));
  return false;
}

/** Resolves to the reason if they are not all there afterwards. */
async function install({ host, model, options }: ControlPlane, api: KubeClient, kinds: [string, string][]) {
  await model.unit.setStatus(maintenance("Installing Gateway API"));
  for (const [kind, digest] of kinds) {
    const name = `${GATEWAY_API}_${kind}.yaml`;
    const file = { name, url: `${options["gateway-api-source"]}/${name}`, sum: { hash: "sha256", digest } } as const;
    const text = await withScratch(host, "download", async (scratch) =>
      host.files.read(await download(host, file, scratch)),
    );
    await api.create<KubernetesObject>(DEFINITIONS, parse(text ?? ""));
  }
  if (await poll(host.clock, PATIENCE_MS, async () => (await missingKinds(api)).length === 0)) return undefined;
  return `the cluster's definition of ${(await missingKinds(api)).map(([kind]) => kind).join(", ")} is too old`;
}
