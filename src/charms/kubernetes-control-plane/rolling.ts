/** Control planes restart one at a time, and never the last API server that is ready. */

import { turns as turnsAmong, waiting } from "../../juju/index.ts";
import { configuredFlag, unitOf } from "../../kubernetes/component.ts";
import { CDK } from "../../kubernetes/paths.ts";
import { tryRequest } from "../../machine/http.ts";
import { poll } from "../../machine/poll.ts";
import { invocationOf } from "../../machine/systemd.ts";
import { httpsUrl, type Server } from "../../net/url.ts";
import { loadIdentity } from "../../pki/store.ts";
import { LOCAL_API } from "./addresses.ts";
import type { ControlPlane } from "./declarations.ts";
import { takeLease } from "./lease.ts";

export const turns = turnsAmong<ControlPlane>("peer", { lock: takeLease });

/** The last unit to restart may not have opened its port yet, and a busy server is slow. */
const PATIENCE_MS = 10_000;

/** The gate of whatever stops the API server. A cluster that has only one has nothing to wait for. */
export async function awaitOtherApiServer(context: ControlPlane): Promise<void> {
  const { host, model, relations } = context;
  const others = (await relations.peer.everyone()).filter(
    ({ unit, apiServer }) => apiServer && unit !== model.unit.name,
  );
  const isAnyReady = async () =>
    (await Promise.all(others.map(({ apiServer }) => apiServer && isServing(context, apiServer)))).some(Boolean);
  if (others.length === 0 || (await poll(host.clock, PATIENCE_MS, isAnyReady)) || !(await isInService(context))) return;
  const names = others.map(({ unit }) => unit);
  throw waiting(`Waiting to restart: no other API server is ready. Bring up or remove ${names.join(", ")}`, {
    code: "last-api-server",
    look: `juju status ${names.join(" ")}`,
  });
}

/** Whether this unit's API server has clients to lose. One slow answer must not pass for being down. */
export async function isInService(context: ControlPlane): Promise<boolean> {
  const { host } = context;
  if (!invocationOf(host, unitOf("kube-apiserver"))) return false;
  if (!configuredFlag(host, "kube-apiserver", "etcd-servers")) return false;
  return !!(await poll(host.clock, PATIENCE_MS, () => isServing(context, LOCAL_API)));
}

/** Asks with this unit's client certificate, which every API server knows, whatever has become of the tokens. */
async function isServing({ host }: ControlPlane, server: Server): Promise<boolean> {
  const identity = loadIdentity(host.files, CDK);
  if (!identity) return false;
  const tls = { ca: identity.ca, ...identity.client };
  const answer = await tryRequest(host, { method: "GET", url: `${httpsUrl(server)}/readyz`, tls, timeoutMs: 3000 });
  // Without RBAC, that user may not ask.
  return answer?.status === 200 || answer?.status === 403;
}
