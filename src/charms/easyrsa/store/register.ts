/**
 * What each application first said that it is, and which names each unit holds. Juju vouches for nothing of a unit but
 * its name, so this is all that a request can be judged by.
 */
import * as v from "valibot";
import { ROLES } from "../../../interfaces/tls-certificates/index.ts";
import { leaderOf, reconcile } from "../../../juju/doctor/fault.ts";
import { appOf, blocked, type Due, type Model, readJson } from "../../../juju/index.ts";
import { DAY_MS } from "../../../machine/time.ts";
import { subjectOf } from "../../../pki/certificate.ts";
import { namesOf } from "../../../pki/names.ts";
import type { EasyRsa } from "../declarations.ts";
import { forgetPairs, readLedger } from "./ledger.ts";

const LABEL = "register";
const VERSION = "1";

const application = v.object({
  role: v.optional(v.picklist([...ROLES, "other"])),
  /** Once it has, it is sent no key again. */
  speaksV4: v.optional(v.boolean()),
  /** Whether it has been sent any since. */
  hasKeys: v.optional(v.boolean()),
});
export type Application = v.InferOutput<typeof application>;

const holder = v.object({
  names: v.array(v.string()),
  /** Those of them that it lets the other nodes of its application have. */
  shared: v.optional(v.array(v.string())),
  /** A digest of the first mark that it showed. Units do not move, and siblings can read each other's. */
  machine: v.optional(v.string()),
  /** Set while it asks for nothing, as when its relation is being made again. Until then, only a new unit takes its names. */
  lapses: v.optional(v.number()),
});
export type Holder = v.InferOutput<typeof holder>;

export interface Register {
  readonly applications: Map<string, Application>;
  /** By unit, or by application for the requests in its own data. */
  readonly holders: Map<string, Holder>;
}

const entriesOf = <T>(schema: v.GenericSchema<unknown, T>) => v.array(v.tuple([v.string(), schema]));

/** In the order of the schema, as it will be read back. */
const write = <T>(schema: v.GenericSchema<unknown, T>, entries: ReadonlyMap<string, T>) =>
  JSON.stringify(v.parse(entriesOf(schema), [...entries]));

/** Undefined if there is none yet. One that cannot be read stops the step, since any unit could then have any name. */
export async function readRegister(model: Model): Promise<Register | undefined> {
  const stored = await model.secrets.read({ label: LABEL });
  if (!stored) return undefined;
  const applications = readJson(entriesOf(application), stored.applications);
  const holders = readJson(entriesOf(holder), stored.holders);
  if (stored.version === VERSION && applications && holders)
    return { applications: new Map(applications), holders: new Map(holders) };
  const leader = leaderOf(model.app.name);
  const mend = `juju exec --unit ${leader} -- secret-remove ${await model.secrets.find(LABEL)} && ${reconcile(leader)}`;
  const cause = `The ${LABEL} secret is damaged or from a newer charm: refresh, or have it rebuilt`;
  throw blocked(cause, { code: "register-damaged", subject: LABEL, mend });
}

export async function storeRegister(model: Model, { applications, holders }: Register): Promise<void> {
  const content = {
    version: VERSION,
    applications: write(application, applications),
    holders: write(holder, holders),
  };
  const stored = await model.secrets.read({ label: LABEL });
  const isSame = stored?.applications === content.applications && stored.holders === content.holders;
  if (!isSame && (stored || applications.size > 0)) await model.secrets.put(LABEL, content);
}

/** A step, whose result the hook goes on to change. A CA that has no register yet starts from what it has certified. */
export async function openRegister({ model, relations }: EasyRsa): Promise<Register> {
  const stored = await readRegister(model);
  if (stored) return stored;
  const { applications, holders }: Register = { applications: new Map(), holders: new Map() };
  function enter(unit: string, certs: readonly string[], facts: Application) {
    if (certs.length === 0) return;
    const names = certs
      .flatMap((cert) => subjectOf(cert) ?? [])
      .flatMap(({ sans, commonName }) => (sans.length > 0 ? namesOf({ sans, commonName }) : []));
    holders.set(unit, { names: [...new Set([...(holders.get(unit)?.names ?? []), ...names])] });
    applications.set(appOf(unit), { ...applications.get(appOf(unit)), ...facts });
  }
  for (const [unit, pairs] of Object.entries(await readLedger(model)))
    enter(
      unit,
      pairs.map(({ cert }) => cert),
      { hasKeys: true },
    );
  for (const { unit, requests } of await relations.client.requesters())
    enter(
      unit,
      requests.flatMap(({ published }) => published?.cert ?? []),
      { hasKeys: true },
    );
  for (const relation of await relations.client.relations()) {
    for (const { unit, certificate } of (await relations.client.verdictsOn(relation)).signed)
      if (unit) enter(unit, [certificate], { speaksV4: true });
  }
  return { applications, holders };
}

/**
 * Lets go of the holders that are due but not `asking`. Resolves to those that it has to keep, since this leader may
 * yet be shown them.
 */
export async function releaseOthers(context: EasyRsa, asking: ReadonlySet<string>, due: Due): Promise<string[]> {
  const { host, model, need } = context;
  const { holders } = await need(openRegister);
  const others = [...holders].filter(([unit]) => !asking.has(unit) && due.includes(unit));
  const goal = others.length > 0 ? await model.goalStateIfKnown() : undefined;
  if (others.length === 0 || goal?.isDying) return [];

  const [now, shown] = [host.clock.now().getTime(), new Set(await model.unitsOn("client"))];
  const kept: string[] = [];
  for (const [unit, holder] of others) {
    const isSilent = shown.has(unit) || !unit.includes("/");
    if (!holder.lapses && !isSilent && !(await isGone(context, unit))) {
      kept.push(unit);
      continue;
    }
    if (!holder.lapses) await forgetPairs(model, unit);
    holder.lapses ??= now + DAY_MS;
    if (!shown.has(unit) && (goal?.fateOf(unit) === "gone" || now >= holder.lapses)) holders.delete(unit);
  }
  return kept;
}

/** The units that hold certificates, and are neither among those `seen` nor known to have gone. */
export async function unseenUnits(context: EasyRsa, seen: ReadonlySet<string>): Promise<string[]> {
  const unseen: string[] = [];
  for (const [unit, { lapses }] of (await context.need(openRegister)).holders)
    if (!lapses && unit.includes("/") && !seen.has(unit) && !(await isGone(context, unit))) unseen.push(unit);
  return unseen;
}

async function isGone({ model, event }: EasyRsa, unit: string): Promise<boolean> {
  const goal = await model.goalStateIfKnown();
  if (!goal) return false;
  const fate = goal.fateOf(unit);
  // In `install` a unit is shown no relation at all.
  if (fate === "gone" || event.name === "install") return fate === "gone";
  const related = await Promise.all((await model.relations("client")).map((relation) => relation.appName()));
  const isUnrelated = !related.includes(appOf(unit));
  // Juju goes on listing the units of a relation that is being broken.
  if (fate === "alive") return isUnrelated && event.name.endsWith("-relation-broken");
  // Juju cannot say across models, nor of a subordinate, so a unit is kept until it is seen to leave or its relation ends.
  if (event.relation?.departingUnit === unit || isUnrelated) return true;
  // Another leader may have seen it leave. Juju runs `update-status` only when it has no unit of this model left to show.
  if (event.name !== "update-status" || !goal.mayHide(unit)) return false;
  return !(await model.unitsOn("client")).includes(unit);
}
