/**
 * Replacing the key that signs service-account tokens: every API server verifies with the new key, then each signs with
 * it, and the old one goes once no pod can hold a token of it. After a leak it goes at once.
 */
import { createPublicKey, verify } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { V1Secret } from "@kubernetes/client-node";
import {
  ActionFailure,
  active,
  askPeers,
  barrier,
  defineAction,
  maintenance,
  param,
  requireLeader,
  type Step,
} from "../../../juju/index.ts";
import type { KubeClient } from "../../../kubernetes/client.ts";
import { nodeOfUser } from "../../../kubernetes/node/name.ts";
import { valueIn } from "../../../kubernetes/settings/extra.ts";
import { DAY_MS } from "../../../machine/time.ts";
import { keepsWayBack } from "../adopt/cluster.ts";
import { convergeApi, observeApi, updateApiServer } from "../api-server/server.ts";
import {
  type ClusterSecret,
  idOfKeys,
  keepClusterSecret,
  type Rotation,
  readClusterSecret,
  storeClusterSecret,
} from "../cluster/secret.ts";
import type { ControlPlane } from "../declarations.ts";
import { hasServed } from "../encryption/state.ts";
import { sealKeys } from "../recovery/seal.ts";
import { finishRestore } from "./restoration.ts";
import { isLive, openTokenStore } from "./tokens.ts";

/** In peer unit data: the id of the keys that the unit's API server and controller manager run on. */
const LOADED = "signing-keys-loaded.v1";

const STAGES = {
  verify: "verify with the new signing key",
  sign: "sign with the new signing key",
  revoke: "drop the revoked signing key",
};

/** It cannot be forced: an API server that was passed over would refuse the others' tokens, or take revoked ones. */
const everyServer = barrier({ name: "signing-key", stages: STAGES });

/** What every unit has yet to do, if anything. */
function stageOf({ next, since, isRevoking }: Rotation): keyof typeof STAGES | undefined {
  if (next) return "verify";
  if (since === undefined) return "sign";
  return isRevoking ? "revoke" : undefined;
}

const OWN_FLAGS = ["service-account-key-file", "service-account-signing-key-file"];

const BREAKS =
  "Every service-account token that exists now is refused once the new key signs. Kubelets then restart and give running pods new ones, and token Secrets are filled again. Restart pods that read their token only once, the pod network's among them, and replace any copy outside the cluster.";

/** It only adds a key. The steps do the rest, in the hooks that follow. */
export const rotateSigningKey = defineAction({
  description:
    "Replace the key that signs service-account tokens. The old one goes on verifying until no pod can hold a token of it; the leader's status shows the progress. Run it on the leader.",
  params: {
    revoke: param.flag("For a key that has leaked: refuse every token of earlier keys as soon as the new one signs."),
  },
  reconcile: true,

  async run(context: ControlPlane, { params: { revoke } }) {
    const { host, options, need } = context;
    await requireLeader(context);
    await need(finishRestore);
    if (await keepsWayBack(context))
      throw new ActionFailure("The Python charm knows of one signing key only: run finish-migration first");
    const flag = OWN_FLAGS.find((name) => valueIn(options["api-extra-args"], name));
    if (flag) throw new ActionFailure(`The charm's keys are not used: take ${flag} out of api-extra-args`);
    const secret = await need(keepClusterSecret);
    if (secret.rotation && stageOf(secret.rotation) && !revoke)
      throw new ActionFailure("The last rotation is still under way: see juju status");

    await change(context, secret, { next: host.generateKey("rsa-2048"), isRevoking: revoke });
    return {
      result: "The new key signs once every API server has it: see juju status",
      ...(revoke && { breaks: BREAKS }),
    };
  },
});

function change(context: ControlPlane, secret: ClusterSecret, changes: Partial<Rotation>): Promise<void> {
  const changedAt = context.host.clock.now().getTime();
  const rotation = { old: [], dropped: [], isRevoking: false, ...secret.rotation, ...changes, changedAt };
  return storeClusterSecret(context, { ...secret, rotation });
}

const withoutOld = ({ old, dropped }: Rotation) => ({ old: [], dropped: [...old, ...dropped] });

/** Every unit says which keys it runs on. Once all run on the present ones, the leader takes the next step. */
export function advanceSigningKey(runControllerManager: Step<ControlPlane>): Step<ControlPlane> {
  async function confirmSigningKeys({ host, relations, need }: ControlPlane): Promise<void> {
    const id = idOfKeys(await need(keepClusterSecret));
    // Daemons that have yet to start will do so on these keys or later ones.
    if (id && hasServed(host))
      for (const daemon of [updateApiServer, runControllerManager]) await need<unknown>(daemon);
    await relations.peer.announce({ [LOADED]: id });
  }
  return async function advanceSigningKey(context) {
    await context.want(confirmSigningKeys);
    const secret = await context.need(keepClusterSecret);
    if (!secret.rotation || !(await context.model.unit.isLeader())) return;
    // An action may have changed it in this very hook.
    if (isDeepStrictEqual(secret, await readClusterSecret(context)))
      await takeNextStep(context, secret, secret.rotation);
  };
}

async function takeNextStep(context: ControlPlane, secret: ClusterSecret, rotation: Rotation): Promise<void> {
  const { host, need, report } = context;
  const { next, old, isRevoking } = rotation;
  await need(finishRestore);
  await context.want(refillTokenSecrets);
  const stage = stageOf(rotation);
  if (!stage) return dropUnusedKeys(context, secret, rotation);

  const id = idOfKeys(secret);
  const answers = await askPeers(context, "peer", (data) => data[LOADED] === id);
  const { fault } = await everyServer.check(context, { stage, ...answers });
  if (fault) throw fault;
  if (next) {
    await need(sealKeys);
    const replaced = createPublicKey(secret.signingKey).export({ type: "spki", format: "pem" }).toString();
    await change(
      context,
      { ...secret, signingKey: next },
      { next: undefined, since: undefined, old: [replaced, ...old] },
    );
  } else if (stage === "sign") {
    await change(context, secret, { since: host.clock.now().getTime(), ...(isRevoking && withoutOld(rotation)) });
  } else {
    await need(renewPodTokens);
    await change(context, secret, { isRevoking: false });
  }
  report(maintenance("Rotating the signing key"));
}

/**
 * Leader only. A kubelet that restarts gives its pods new tokens, and one that is given a new token of its own restarts,
 * in its turn. Resolves to whether there may be such tokens to hand out.
 */
export async function renewPodTokens(context: ControlPlane): Promise<boolean> {
  const { rotation } = await context.need(keepClusterSecret);
  if (!rotation || stageOf(rotation) !== "revoke") return false;
  const store = await context.need(openTokenStore);
  await store.loadAll();
  for (const token of store.all())
    if (nodeOfUser(token.user) && isLive(store, token) && token.issuedAt < (rotation.since ?? 0))
      await store.replace(token);
  return true;
}

/** The controller manager puts a new token in a Secret that has none. A restore may bring dead ones back. */
async function refillTokenSecrets(context: ControlPlane): Promise<void> {
  const dropped = (await context.need(keepClusterSecret)).rotation?.dropped ?? [];
  if (dropped.length === 0) return;
  await convergeApi(context, ["token Secrets", dropped.length], async (api) => {
    for await (const { metadata, immutable } of tokenSecretsOf(api, dropped)) {
      const path = `/api/v1/namespaces/${metadata?.namespace}/secrets/${metadata?.name}`;
      if (!immutable) await api.patch(path, { data: { token: null } });
    }
  });
}

async function dropUnusedKeys(context: ControlPlane, secret: ClusterSecret, rotation: Rotation): Promise<void> {
  const { old, since = 0 } = rotation;
  if (old.length === 0) return;
  const holder = await observeApi(context, ["old signing key", since], (api) => findHolder(api, old, since));
  // For tokens that no object shows, such as those of `kubectl create token`.
  const isRecent = context.host.clock.now().getTime() - since < DAY_MS;
  const reason = holder ?? (isRecent && "a day");
  if (reason) return context.report(active(`Ready. The old signing key still verifies, for ${reason}`));
  await change(context, secret, withoutOld(rotation));
  context.log.info("Dropped the old signing key");
}

/** Kubelets renew a pod's token every hour, but Kubernetes lets a process that never reads it again go on for a year. */
async function findHolder(api: KubeClient, keys: readonly string[], since: number): Promise<string | undefined> {
  const fieldSelector = "status.phase!=Succeeded,status.phase!=Failed";
  for await (const { namespace, name, creationTimestamp = 0 } of api.metadata("/api/v1/pods", { fieldSelector }))
    if (new Date(creationTimestamp).getTime() <= since) return `older pods, such as ${namespace}/${name}`;
  // A new token in one would void the old at once, wherever that has been copied to.
  for await (const { metadata } of tokenSecretsOf(api, keys))
    return `token Secrets, such as ${metadata?.namespace}/${metadata?.name}`;
  return undefined;
}

const TOKEN_SECRET = "kubernetes.io/service-account-token";

/** The Secrets with a token that never expires, and that one of these keys has signed. */
async function* tokenSecretsOf(api: KubeClient, keys: readonly string[]): AsyncGenerator<V1Secret> {
  for await (const page of api.pages<V1Secret>("/api/v1/secrets", { fieldSelector: `type=${TOKEN_SECRET}` }))
    yield* page.filter(({ data }) => keys.some((key) => hasSigned(key, atob(data?.token ?? ""))));
}

function hasSigned(key: string, token: string): boolean {
  const [header, claims, signature = ""] = token.split(".");
  return verify("sha256", Buffer.from(`${header}.${claims}`), key, Buffer.from(signature, "base64url"));
}
