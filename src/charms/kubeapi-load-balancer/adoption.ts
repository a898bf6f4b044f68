/**
 * Taking over from the Python charm. Its sites stay on disk, where this charm's nginx.conf does not look, and it writes
 * its own nginx.conf again in its first hook.
 */
import { blocked, ranPython } from "../../juju/index.ts";
import type { Host } from "../../machine/host.ts";
import { joinHostPort, type Server, uniqueServers } from "../../net/url.ts";
import { identityPaths } from "../../pki/store.ts";
import type { Balancer } from "./declarations.ts";
import { BACKEND_NAME, CONFIG, OWN_SERVERS, type Proxying, TLS_DIRECTORY } from "./nginx/config.ts";
import { nameOf } from "./nginx/tuning.ts";

export const ENABLED_SITES = "/etc/nginx/sites-enabled";
export const PYTHON_SITES = ["apilb", "metrics"];

/** Leaves nginx on the Python charm's configuration for as long as this charm's would serve less. */
export async function refuseUnsafeTakeover(context: Balancer, proxying: Proxying): Promise<void> {
  const { host } = context;
  if (!ranPython(context) || !host.files.read(CONFIG)?.includes(`include ${ENABLED_SITES}/*;`)) return;

  const site = host.files.list(ENABLED_SITES).find((name) => ![...PYTHON_SITES, "default"].includes(name));
  if (site) {
    throw blocked(
      `Cannot take over nginx with another site: move ${ENABLED_SITES}/${site} to ${OWN_SERVERS}/${site}.conf`,
    );
  }

  const isTuned = proxying.tuning.http.some((change) =>
    /^proxy_ssl_(verify|name|trusted_certificate)$/.test(nameOf(change)),
  );
  if (proxying.isPassthrough || isTuned) return;
  for (const backend of uniqueServers([...proxying.frontends.values()].flat())) {
    const flaw = await flawInCertificate(host, backend);
    if (!flaw) continue;
    throw blocked(
      `Cannot take over nginx, which would not trust ${joinHostPort(backend)} (${flaw}): use one CA for both, or add proxy_ssl_verify: off to nginx-http-config`,
    );
  }
}

/** The check that nginx will make, and that the Python charm left off. A backend that is away has no flaw. */
async function flawInCertificate(host: Host, backend: Server): Promise<string | undefined> {
  const trust = [
    "-CAfile",
    identityPaths(TLS_DIRECTORY).ca,
    "-no-CApath",
    "-no-CAstore",
    "-verify_hostname",
    BACKEND_NAME,
  ];
  const args = ["s_client", "-brief", "-connect", joinHostPort(backend), ...trust];
  const { stderr } = await host.run("openssl", args, { timeoutMs: 5000 });
  return /^Verification error: (.+)/m.exec(stderr)?.[1];
}
