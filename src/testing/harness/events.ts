import type { RelationEventKind } from "../juju/state.ts";
import type { RelationState, SecretState } from "./state.ts";

/** A relation of the state, or the name of an endpoint that has just one. */
export type WhichRelation = RelationState | string;

export type HarnessEvent =
  | { readonly type: "hook"; readonly name: string }
  | { readonly type: "action"; readonly name: string; readonly params: Readonly<Record<string, unknown>> }
  | { readonly type: "storage"; readonly kind: "attached" | "detaching"; readonly id: string }
  | { readonly type: "secret"; readonly name: string; readonly secret: SecretState; readonly revision?: number }
  | {
      readonly type: "relation";
      readonly kind: RelationEventKind;
      readonly relation: WhichRelation;
      readonly remote?: string;
    };

const hook = (name: string) => (): HarnessEvent => ({ type: "hook", name });

const wholeRelation =
  (kind: RelationEventKind) =>
  (relation: WhichRelation): HarnessEvent => ({ type: "relation", kind, relation });

const relationMember =
  (kind: RelationEventKind) =>
  (relation: WhichRelation, remote?: string): HarnessEvent => ({ type: "relation", kind, relation, remote });

const wholeSecret =
  (name: string) =>
  (secret: SecretState): HarnessEvent => ({ type: "secret", name, secret });

const secretRevision =
  (name: string) =>
  (secret: SecretState, revision: number): HarnessEvent => ({ type: "secret", name, secret, revision });

/** The events that a harness can run. */
export const on = {
  /** The unit has entered no relation yet, so the charm sees none. */
  install: hook("install"),
  start: hook("start"),
  configChanged: hook("config-changed"),
  upgradeCharm: hook("upgrade-charm"),
  updateStatus: hook("update-status"),
  leaderElected: hook("leader-elected"),
  leaderSettingsChanged: hook("leader-settings-changed"),
  stop: hook("stop"),
  remove: hook("remove"),
  /** No remote unit has joined yet, so the charm sees none. */
  relationCreated: wholeRelation("created"),
  /** For the first remote unit, unless one is named. */
  relationJoined: relationMember("joined"),
  /** For the first remote unit, unless a unit or the remote application is named. */
  relationChanged: relationMember("changed"),
  /** That unit is in the input state and not in the output. It is dying, unless this unit is. */
  relationDeparted: relationMember("departed"),
  /** The relation is in the input state and not in the output. */
  relationBroken: wholeRelation("broken"),
  secretChanged: wholeSecret("secret-changed"),
  secretRotate: wholeSecret("secret-rotate"),
  secretExpired: secretRevision("secret-expired"),
  secretRemove: secretRevision("secret-remove"),
  storageAttached: (id: string): HarnessEvent => ({ type: "storage", kind: "attached", id }),
  storageDetaching: (id: string): HarnessEvent => ({ type: "storage", kind: "detaching", id }),
  action: (name: string, params: Readonly<Record<string, unknown>> = {}): HarnessEvent => ({
    type: "action",
    name,
    params,
  }),
};
