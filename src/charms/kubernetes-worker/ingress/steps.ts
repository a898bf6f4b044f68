import { blocked, converge, type Step } from "../../../juju/index.ts";
import { isPair } from "../../../pki/flaws.ts";
import { forgetInheritedIngress, hasInheritedIngress } from "../adopt/ingress.ts";
import { connectAsClient, requestCredentials } from "../credentials.ts";
import type { Worker } from "../declarations.ts";
import { runKubelet } from "../node.ts";
import type { IngressSettings } from "./objects.ts";

const [HTTP, HTTPS] = [80, 443];
const IMAGE = "ingress-nginx/controller:v1.11.5";

/** Operators open other ports by hand, for NodePort Services. */
function openIngressPorts({ model, options }: Worker): Promise<void> {
  return model.unit.setPorts(options.ingress ? [HTTP, HTTPS] : [], { among: [HTTP, HTTPS] });
}

/** Also with `ingress` off, since another controller may be listening there. */
function offerIngressProxy({ relations }: Worker): Promise<void> {
  return relations["ingress-proxy"].publish(HTTP);
}

async function runIngress(context: Worker): Promise<void> {
  const { event, host, need } = context;
  const settings = await need(chooseSettings);
  // Even asking who leads costs a process, so an idle hook does not.
  if (event.name === "leader-elected") await need(deployOrRemove);
  await converge(context, { on: ["ingress", settings] }, () => need(deployOrRemove));
  forgetInheritedIngress(host);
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
  if (!(await model.unit.isLeader())) return;
  await need(runKubelet);
  const { IngressController } = await import("./controller.ts");
  const controller = new IngressController(await need(connectAsClient), host.clock, model.app.name);
  if (settings) await controller.deploy(settings);
  else await controller.remove({ isInherited: hasInheritedIngress(host) });
}

export const ingressSteps: readonly Step<Worker>[] = [runIngress, openIngressPorts, offerIngressProxy];
