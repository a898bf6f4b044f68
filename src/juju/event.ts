import { relationNumber } from "./tools/relations.ts";

export type Environment = Readonly<Record<string, string | undefined>>;

/** Why this process runs. Steps should not care: they work from the model, whatever the event. */
export interface JujuEvent {
  readonly kind: "hook" | "action";
  /** As Juju spells it: `config-changed`, `db-relation-joined`, or the name of an action. */
  readonly name: string;
  readonly relation?: {
    readonly id: number;
    readonly endpoint: string;
    readonly app?: string;
    readonly unit?: string;
    readonly departingUnit?: string;
  };
  readonly secret?: { readonly uri: string; readonly label?: string; readonly revision?: number };
  readonly storageId?: string;
}

export function readEvent(env: Environment): JujuEvent {
  const path = requireVariable(env, "JUJU_DISPATCH_PATH");
  const [, folder, name] = /^(hooks|actions)\/([^/]+)$/.exec(path) ?? [];
  if (!name) throw new Error(`JUJU_DISPATCH_PATH is "${path}", not hooks/<name> or actions/<name>`);
  // Juju sets the variables that do not apply to an empty string.
  const optional = (variable: string) => env[variable] || undefined;
  const relationId = optional("JUJU_RELATION_ID");
  const secretUri = optional("JUJU_SECRET_ID");
  return {
    kind: folder === "hooks" ? "hook" : "action",
    name,
    relation: relationId
      ? {
          id: relationNumber(relationId),
          endpoint: requireVariable(env, "JUJU_RELATION"),
          app: optional("JUJU_REMOTE_APP"),
          unit: optional("JUJU_REMOTE_UNIT"),
          departingUnit: optional("JUJU_DEPARTING_UNIT"),
        }
      : undefined,
    secret: secretUri
      ? {
          uri: secretUri,
          label: optional("JUJU_SECRET_LABEL"),
          revision: Number(env.JUJU_SECRET_REVISION) || undefined,
        }
      : undefined,
    storageId: optional("JUJU_STORAGE_ID"),
  };
}

export function requireVariable(env: Environment, name: string): string {
  const value = env[name];
  if (!value) throw new Error(`${name} is not set: only Juju can run a charm`);
  return value;
}
