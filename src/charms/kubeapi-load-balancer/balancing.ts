import { active } from "../../juju/index.ts";
import { publishHaResources } from "../../kubernetes/front-address.ts";
import { hasIpv6 } from "../../machine/sysctl.ts";
import { refuseUnsafeTakeover } from "./adoption.ts";
import { obtainCertificates } from "./certificates.ts";
import type { Balancer } from "./declarations.ts";
import { ensureNginx, installNginx } from "./nginx/service.ts";
import { readPlan } from "./plan.ts";

/** Every unit proxies, whoever leads: a virtual address can move to any of them with no hook running. */
export async function runProxy(context: Balancer): Promise<void> {
  const { host, model, options, need, report } = context;
  await need(installNginx);
  const { frontends } = await need(readPlan);
  const identity = await need(obtainCertificates);
  const proxying = {
    frontends,
    isPassthrough: options["tls-passthrough"],
    idleSeconds: options.proxy_read_timeout,
    hasIpv6: hasIpv6(host),
    tuning: {
      main: options["nginx-main-config"],
      events: options["nginx-events-config"],
      http: options["nginx-http-config"],
    },
  };
  await refuseUnsafeTakeover(context, proxying);
  await ensureNginx(context, identity, proxying);
  await model.unit.setPorts([...frontends.keys()]);
  if (frontends.size === 0) report(active("Ready, with nothing to balance"));
  if (proxying.isPassthrough && proxying.tuning.http.length > 0) {
    report(active("Ready. With tls-passthrough, nginx-http-config does not apply to what is balanced"));
  }
}

export async function offerToHacluster(context: Balancer): Promise<void> {
  await context.need(runProxy);
  await publishHaResources(context, ["nginx"]);
}
