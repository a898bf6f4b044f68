import type { HookContext } from "../context.ts";
import { decoded, own } from "../data.ts";
import { JujuError, UsageError } from "../errors.ts";
import { opposite } from "../scope.ts";
import { subjectName } from "../secret-buffer.ts";
import { canRead, fullUri, isOwnedBy, isUnit, newSecret, parseUri, track } from "../secrets.ts";
import type { Data, Secret, Side } from "../state.ts";
import { SECRET_OPTIONS, secretChange } from "./secret-input.ts";
import { type Call, RELATION_FLAGS, type Tool } from "./tool.ts";

/** A URI that names no model means the reader's own. */
function lookUp({ world, unit, secrets }: HookContext, uri: string): { id: string; secret: Secret | undefined } {
  const parsed = parseUri(uri);
  if (!parsed) throw new UsageError(`secret URI "${uri}" not valid`);
  const { id, model = unit.application.model.uuid } = parsed;
  const secret = secrets.created.get(id) ?? world.secrets.get(id);
  return { id, secret: secret?.model.uuid === model ? secret : undefined };
}

/** The secret that a managing tool names. It may be unknown or foreign, which shows only at commit. */
function target(context: HookContext, call: Call): ReturnType<typeof lookUp> {
  const found = lookUp(context, call.required(0, "missing secret URI"));
  if (found.secret?.owner === context.unit.application) context.requireLeader();
  return found;
}

/** The secrets of the unit and its application, with this hook's additions. */
function owned({ unit, secrets }: HookContext): Secret[] {
  return [...secrets.created.values(), ...unit.secrets, ...unit.application.secrets];
}

/** The agent loses sight of a secret as soon as the hook removes it, or even one of its revisions. */
const manages = (context: HookContext, { id, owner }: Secret) =>
  !context.secrets.removals.has(id) &&
  (owner === context.unit || (owner === context.unit.application && context.isLeader()));

function labelled(context: HookContext, label: string): Secret | undefined {
  const ownSecret = owned(context).find((secret) => context.secrets.labelOf(secret) === label);
  return ownSecret ?? [...context.unit.tracking].find(([, tracking]) => tracking.label === label)?.[0];
}

function readable(context: HookContext, uri: string | undefined, label: string | undefined): Secret {
  const { id, secret } = uri ? lookUp(context, uri) : { id: undefined, secret: labelled(context, label ?? "") };
  if (!secret) {
    const byLabel = context.world.isJuju4 ? `secret with label "${label}"` : `consumer label "${label}"`;
    throw new JujuError(`${id ? `secret "${id}"` : byLabel} not found`);
  }
  if (!canRead(secret, context.unit)) throw new JujuError("permission denied");
  const holder = uri && label ? labelled(context, label) : undefined;
  if (holder && holder !== secret) throw new JujuError(`secret with label "${label}" already exists`);
  return secret;
}

/** Moves the unit's pin at once, unless it moves to content that is itself waiting for the commit. */
function read(context: HookContext, secret: Secret, call: Call): Data {
  const { world, unit, secrets } = context;
  const pending = secrets.changes.get(secret.id)?.content;
  if (pending && (secrets.created.has(secret.id) || call.has("peek", "refresh"))) {
    if (call.has("refresh")) secrets.trackLatest.add(secret.id);
    return pending;
  }
  if (call.has("refresh") || !unit.tracking.has(secret)) track(world, secret, unit, secret.latest);
  const revision = call.has("peek") ? secret.latest : (unit.tracking.get(secret)?.revision ?? secret.latest);
  const content = secret.revisions.get(revision);
  if (!content) throw new JujuError(`secret revision ${secret.id}/${revision} not found`);
  return content;
}

/** The application on the other side, or the one unit of it that `--unit` names. */
function subjectOn(side: Side, unit: string | undefined): string {
  const { alias } = opposite(side);
  if (unit === undefined) return alias;
  if (!/^[a-z][a-z0-9-]*\/\d+$/.test(unit)) throw new UsageError(`unit "${unit}" not valid`);
  if (!unit.startsWith(`${alias}/`))
    throw new JujuError(`cannot specify unit "${unit}" in relation to application "${alias}"`);
  return unit;
}

function information(context: HookContext, secret: Secret): unknown {
  const { label = "", description, rotate, expire } = context.secrets.metadataOf(secret);
  const access = [...secret.grants].map(([subject, side]) => ({
    target: `${isUnit(subject) ? "unit" : "application"}-${subjectName(subject, side).replace("/", "-")}`,
    scope: `relation-${side?.relation.key.replaceAll(":", ".").replace(" ", "#")}`,
    role: "view",
  }));
  const time = (date: Date | undefined) => date?.toISOString().replace(/\.\d+/, "");
  return {
    revision: Math.max(secret.latest, 1),
    label,
    owner: secret.owner === context.unit ? "unit" : "application",
    description,
    rotation: rotate,
    expiry: time(expire),
    rotates: time(secret.nextRotation),
    access: access.length > 0 ? access : undefined,
  };
}

export const secretTools: Record<string, Tool> = {
  "secret-add": {
    options: SECRET_OPTIONS,
    run(context, call) {
      const { world, unit, secrets } = context;
      const change = secretChange(context, call, 0);
      const { label } = change.metadata;
      if (!change.content) throw new UsageError("missing secret value or filename");
      const owner = call.option("owner") === "unit" ? unit : unit.application;
      if (owner !== unit) context.requireLeader();
      if (label && [...secrets.created.values()].some((each) => secrets.labelOf(each) === label)) {
        throw new JujuError(`secret with label "${label}" already exists`);
      }
      const secret = newSecret(world, unit.application.model, owner);
      secrets.created.set(secret.id, secret);
      secrets.change(secret.id, change);
      return fullUri(secret);
    },
  },

  "secret-set": {
    options: SECRET_OPTIONS,
    run: (context, call) => context.secrets.change(target(context, call).id, secretChange(context, call, 1)),
  },

  "secret-get": {
    format: "yaml",
    switches: ["peek", "refresh"],
    options: ["label"],
    maxArguments: 2,
    run(context, call) {
      const label = call.option("label");
      const [uri, key] = call.args;
      if (!uri && !label) throw new UsageError("require either a secret URI or label");
      if (call.has("peek") && call.has("refresh"))
        throw new UsageError("specify one of --peek or --refresh but not both");
      const secret = readable(context, uri, label);
      const content = read(context, secret, call);
      const tracking = context.unit.tracking.get(secret);
      if (uri && label && manages(context, secret)) {
        context.secrets.change(secret.id, { metadata: { label }, content: undefined });
      } else if (uri && label && tracking && !isOwnedBy(secret, context.unit)) {
        tracking.label = label;
      }
      if (key === undefined) return decoded(content);
      const name = key.replace(/#base64$/, "");
      const value = own(name === key ? decoded(content) : content, name);
      if (value === undefined) throw new JujuError(`secret key value "${name}" not found`);
      return value;
    },
  },

  "secret-info-get": {
    format: "yaml",
    options: ["label"],
    maxArguments: 1,
    run(context, call) {
      const label = call.option("label");
      const [uri] = call.args;
      if (!uri && !label) throw new UsageError("require either a secret URI or label");
      if (uri && label) throw new UsageError("specify either a secret URI or label but not both");
      const { id, secret } = uri ? lookUp(context, uri) : { id: label, secret: labelled(context, label ?? "") };
      if (!secret || !manages(context, secret)) throw new JujuError(`secret "${id}" not found`);
      return { [secret.id]: information(context, secret) };
    },
  },

  "secret-ids": {
    format: "smart",
    maxArguments: 0,
    run(context) {
      const ids = owned(context).flatMap((secret) => (manages(context, secret) ? secret.id : []));
      return ids.length > 0 ? ids : null;
    },
  },

  "secret-grant": {
    options: [...RELATION_FLAGS, "unit"],
    maxArguments: 1,
    run(context, call) {
      const { side } = call.relation(context);
      const unit = call.option("unit");
      const subject = subjectOn(side, unit);
      const { id, secret } = target(context, call);
      if (!secret || !manages(context, secret)) throw new JujuError(`secret "${id}" not found`);
      const granted = [...secret.grants].flatMap(([each, scope]) => (scope === side ? subjectName(each, side) : []));
      // What is already granted is not sent to the controller again.
      if (granted.includes(subject) || granted.includes(opposite(side).alias)) return;
      if (!unit && granted.length > 0) {
        throw new JujuError(
          "any unit level grants need to be revoked before granting access to the corresponding application",
        );
      }
      const { grants } = context.secrets;
      grants.set(id, (grants.get(id) ?? new Map()).set(side, { side, subject }));
    },
  },

  "secret-revoke": {
    options: [...RELATION_FLAGS, "unit", "app", "application"],
    maxArguments: 1,
    run(context, call) {
      const side = call.optionalRelation(context)?.side;
      const unit = call.option("unit");
      const application = call.option("app") ?? call.option("application");
      if (application && unit) throw new UsageError("specify only one of application or unit");
      if (application && side) throw new UsageError("do not specify both relation and app");
      const subject = side ? subjectOn(side, unit) : (application ?? unit);
      if (!subject) throw new UsageError("missing relation or application or unit");
      const { id } = target(context, call);
      const { revocations } = context.secrets;
      revocations.set(id, [...(revocations.get(id) ?? []), subject]);
    },
  },

  "secret-remove": {
    options: ["revision"],
    maxArguments: 1,
    run(context, call) {
      const revision = call.option("revision") ?? "0";
      if (!/^\d+$/.test(revision))
        throw new UsageError(`invalid value "${revision}" for option --revision: parse error`);
      context.secrets.remove(target(context, call).id, Number(revision) || undefined);
    },
  },
};
