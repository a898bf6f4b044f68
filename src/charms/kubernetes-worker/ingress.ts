import type { V1Pod } from "@kubernetes/client-node";
import { needsAdmin } from "../../interfaces/kube-control/index.ts";
import { active, blocked, converge, observe, type Step } from "../../juju/index.ts";
import { KUBELET } from "../../kubernetes/component.ts";
import { deployIngress, type IngressSettings, isIngressPod, removeIngress } from "../../kubernetes/ingress.ts";
import { isPair } from "../../pki/flaws.ts";
import { emptyInheritedIngress, forgetInheritedIngress, hasInheritedIngress } from "./adopt/ingress.ts";
import { connectAsAdmin, connectAsKubelet, limitedRights, nameNode, requestCredentials } from "./credentials.ts";
import type { Worker } from "./declarations.ts";
import { runKubelet } from "./node.ts";

const [HTTP, HTTPS] = [80, 443];
const IMAGE = "ingress-nginx/controller:v1.11.5";

/** Whether this node runs the application's controller, and whether a pod of anybody else's has port 80. */
export async function surveyPods(context: Worker) {
  const { model, options, need } = context;
  await need(runKubelet);
  const [api, node] = [await need(connectAsKubelet), await need(nameNode)];
  return observe(context, { on: ["ingress pods", options.ingress], daemon: KUBELET }, async () => {
    // From the API server's cache, which has an index by node.
    const pods = await api.list<V1Pod>("/api/v1/pods", {
      fieldSelector: `spec.nodeName=${node}`,
      resourceVersion: "0",
    });
    const live = pods.filter(({ status }) => !["Succeeded", "Failed"].includes(status?.phase ?? ""));
    const others = live.filter((pod) => !isIngressPod(pod, model.app.name));
    const ports = others.flatMap(({ spec }) => spec?.containers ?? []).flatMap(({ ports }) => ports ?? []);
    return { hasController: others.length < live.length, hasOther: ports.some(({ hostPort }) => hostPort === HTTP) };
  });
}

/** Whether the application's controller runs here, or is about to. */
export async function hasController({ options, need }: Worker): Promise<boolean> {
  if (options.ingress === false) return false;
  return (options.ingress && !(await need(limitedRights))) || (await need(surveyPods)).hasController;
}

/** Operators open other ports by hand, for NodePort Services. */
async function openIngressPorts({ model, options, need }: Worker): Promise<void> {
  await model.unit.setPorts(options.gateway || (await need(hasController)) ? [HTTP, HTTPS] : [], {
    among: [HTTP, HTTPS],
  });
}

async function offerIngressProxy({ model, relations, need }: Worker): Promise<void> {
  if ((await model.relations("ingress-proxy")).length === 0) return;
  const isServed = (await need(hasController)) || (await need(surveyPods)).hasOther;
  await relations["ingress-proxy"].publish(isServed ? HTTP : undefined);
}

async function runIngress(context: Worker): Promise<void> {
  const { event, host, model, options, need, report } = context;
  emptyInheritedIngress(host);
  if (options.ingress === undefined) {
    const cure = `juju config ${model.app.name} ingress=false`;
    if (await need(hasController))
      report(active(`Ready. ingress-nginx is retired, and can read every Secret: ${cure}`));
    return;
  }

  const rights = await need(limitedRights);
  if (!rights) {
    const settings = await need(chooseSettings);
    // Even asking who leads costs a process, so an idle hook does not.
    if (event.name === "leader-elected") await need(deployOrRemove);
    await converge(context, { on: ["ingress", settings] }, () => need(deployOrRemove));
    return forgetInheritedIngress(host);
  }

  const lack = (cause: string) => blocked(cause, needsAdmin(rights, rights.app));
  if (options.ingress) throw lack("ingress=true needs admin rights, since its controller can read every Secret");
  // The control plane's leader removes it, unless it knows this application by another name.
  const isRemote = rights.app !== model.app.name;
  if (!isRemote && !hasInheritedIngress(host)) return;
  if (!(await need(surveyPods)).hasController) forgetInheritedIngress(host);
  else if (isRemote) throw lack("Across models, removing ingress-nginx needs admin rights for a moment");
}

/** Undefined with `ingress` off. */
async function chooseSettings({ model, options, need }: Worker): Promise<IngressSettings | undefined> {
  if (!options.ingress) return undefined;
  const [cert, key] = [options["ingress-default-ssl-certificate"], options["ingress-default-ssl-key"]];
  if (!cert !== !key) throw blocked("Set both ingress-default-ssl-certificate and ingress-default-ssl-key, or neither");
  if (key) model.conceal(Buffer.from(key).toString("base64"));
  return {
    image: options["nginx-image"] ?? `${(await need(requestCredentials)).facts.imageRegistry}/${IMAGE}`,
    tls: cert ? { cert, key } : undefined,
    completesChains: options["ingress-ssl-chain-completion"],
    passesTlsThrough: options["ingress-ssl-passthrough"],
    usesForwardedHeaders: options["ingress-use-forwarded-headers"],
    trustedProxies: options["ingress-proxy-real-ip-cidr"],
  };
}

async function deployOrRemove({ host, model, need }: Worker): Promise<void> {
  const settings = await need(chooseSettings);
  if (settings?.tls && !isPair(settings.tls)) {
    throw blocked("ingress-default-ssl-key is not the key of ingress-default-ssl-certificate, or one is damaged");
  }
  const api = (await model.unit.isLeader()) && (await need(connectAsAdmin));
  if (!api) return;
  await need(runKubelet);
  if (settings) await deployIngress(host.clock, api, model.app.name, settings);
  else await removeIngress(api, model.app.name, hasInheritedIngress(host));
}

export const ingressSteps: readonly Step<Worker>[] = [runIngress, openIngressPorts, offerIngressProxy];
