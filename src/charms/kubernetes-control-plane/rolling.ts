/** Control planes restart one at a time, and never the last API server that is ready. */

import { turns, waiting } from "../../juju/index.ts";
import { isSetback } from "../../juju/status.ts";
import { configuredFlag, unitOf } from "../../kubernetes/component.ts";
import { CDK } from "../../kubernetes/paths.ts";
import { RolledBack } from "../../machine/daemon.ts";
import { tryRequest } from "../../machine/http.ts";
import { poll } from "../../machine/poll.ts";
import { invocationOf } from "../../machine/systemd.ts";
import { httpsUrl, type Server } from "../../net/url.ts";
import { loadIdentity } from "../../pki/store.ts";
import { LOCAL_API } from "./addresses.ts";
import type { ControlPlane } from "./declarations.ts";

export const { myTurn, passTurn } = turns("peer");

/** The last unit to restart may not have opened its port yet, and a busy server is slow. */
const PATIENCE_MS = 10_000;

/** For a daemon of which the cluster needs no particular one. */
export async function takeTurn({ need }: ControlPlane): Promise<void> {
  await (await need(myTurn)).take();
}

/** A step, for whatever stops the API server. */
export async function takeApiServersTurn(context: ControlPlane): Promise<void> {
  await (await context.need(myTurn)).take(async () => {
    const objection = await objectionToStopping(context);
    if (objection) throw waiting(`Waiting to restart: ${objection}`);
  });
}

/** A cluster that has only one API server has nothing to wait for. */
export async function objectionToStopping(context: ControlPlane): Promise<string | undefined> {
  const { host, model, relations } = context;
  const others = (await relations.peer.everyone()).filter(
    ({ unit, apiServer }) => apiServer && unit !== model.unit.name,
  );
  const isAnyReady = async () =>
    (await Promise.all(others.map(({ apiServer }) => apiServer && isServing(context, apiServer)))).some(Boolean);
  if (others.length === 0 || (await poll(host.clock, PATIENCE_MS, isAnyReady))) return undefined;
  return `no other API server is ready. Bring up or remove ${others.map(({ unit }) => unit).join(", ")}`;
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

type Wait = () => Promise<void>;

/**
 * Runs a daemon that has to `wait` before it restarts. If it is rolled back, or is not up at the end of this unit's turn,
 * the rollout stops here.
 */
export async function inTurn({ need }: ControlPlane, wait: Wait, run: (beforeRestart: Wait) => Promise<void>) {
  let isPutOff = false;
  try {
    await run(async () => {
      isPutOff = true;
      await wait();
      isPutOff = false;
    });
  } catch (error) {
    const turn = await need(myTurn);
    const hasFailed = !isPutOff && isSetback(error);
    if (error instanceof RolledBack || (hasFailed && (await turn.isMine()))) turn.halt();
    throw error;
  }
}
