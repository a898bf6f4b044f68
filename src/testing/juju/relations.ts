import { JujuError } from "./errors.ts";
import { endpointsOf } from "./metadata.ts";
import type { Application, Endpoint, Relation } from "./state.ts";
import type { World } from "./world.ts";

export interface End {
  readonly application: Application;
  readonly endpoint: Endpoint;
}

/** Reads `application` or `application:endpoint`. */
function endsOf(world: World, spec: string): End[] {
  const [id = "", name] = spec.split(":");
  const application = world.application(id);
  const endpoints = endpointsOf(application.charm.description).filter((each) => !name || each.name === name);
  if (endpoints.length === 0) throw new JujuError(`application "${id}" has no "${name}" relation`);
  return endpoints.map((endpoint) => ({ application, endpoint }));
}

const isContainer = (ends: readonly End[]) => ends.some(({ endpoint }) => endpoint.container);
const hasSubordinate = (ends: readonly End[]) =>
  ends.some(({ application }) => application.charm.description.metadata.subordinate);
const keyOf = (ends: readonly End[]) => ends.map((end) => `${end.application.id}:${end.endpoint.name}`).join(" ");

/** The one requirer and provider that two specs can mean. */
function infer(world: World, first: string, second: string): End[] {
  const others = endsOf(world, second);
  const pairs = endsOf(world, first)
    .flatMap((one) => others.map((other) => (one.endpoint.role === "requirer" ? [one, other] : [other, one])))
    .filter(
      ([requirer, provider]) =>
        requirer?.endpoint.role === "requirer" &&
        provider?.endpoint.role === "provider" &&
        requirer.endpoint.interface === provider.endpoint.interface &&
        requirer.application !== provider.application,
    )
    .filter((ends) => !isContainer(ends) || hasSubordinate(ends));
  const explicit = pairs.filter((ends) => !ends.some(({ endpoint }) => endpoint.implicit));
  const [match, ...rest] = explicit.length > 0 ? explicit : pairs;
  if (!match) throw new JujuError("no relations found");
  if (rest.length === 0) return match;
  const keys = pairs.map((ends) => `"${keyOf(ends)}"`).sort();
  throw new JujuError(`ambiguous relation: "${first} ${second}" could refer to ${keys.join("; ")}`);
}

export function findRelation(world: World, first: string, second: string): Relation {
  const key = keyOf(infer(world, first, second));
  const relation = world.relations.get(key);
  if (!relation) throw new JujuError(`relation "${key}" not found`);
  return relation;
}

export function integrate(world: World, first: string, second: string, offeredBy?: string): Relation {
  const ends = infer(world, first, second);
  const key = keyOf(ends);
  const refuse = (reason: string) => new JujuError(`cannot add relation "${key}": ${reason}`);
  const existing = world.relations.get(key);
  if (existing?.life === "dying") throw refuse(`relation ${key} is dying, but not yet removed (already exists)`);
  if (existing) throw refuse(`relation ${key} (already exists)`);
  for (const { application, endpoint } of ends) {
    if (application.dying) throw refuse(`application "${application.id}" is not alive`);
    const count = [...application.sides].filter((side) => side.endpoint.name === endpoint.name).length;
    if (endpoint.limit && count >= endpoint.limit) {
      const name = `${application.id}:${endpoint.name}`;
      throw refuse(
        `establishing a new relation for ${name} would exceed its maximum relation limit of ${endpoint.limit}`,
      );
    }
  }
  const [requirer, provider] = ends.map(({ application }) => application);
  if (requirer?.model === provider?.model) return addRelation(world, ends);
  if (isContainer(ends)) throw refuse("a relation across models cannot have container scope");
  const offering = offeredBy === undefined ? provider : world.application(offeredBy);
  if (offering !== provider && offering !== requirer) throw refuse(`"${offeredBy}" is not one of its applications`);
  return addRelation(world, ends, { offering });
}

export function addRelation(
  world: World,
  ends: readonly End[],
  { offering, id = world.next("relation") }: { offering?: Application | undefined; id?: number } = {},
): Relation {
  const relation: Relation = {
    key: keyOf(ends),
    sides: [],
    container: isContainer(ends),
    offering,
    since: world.now(),
    status: "joining",
    life: "alive",
  };
  for (const { application, endpoint } of ends) {
    const consuming = offering !== undefined && offering !== application;
    const side = {
      relation,
      id: consuming ? world.next("relation") : id,
      application,
      endpoint,
      alias: consuming ? application.proxyName : application.name,
      bag: { data: {}, version: 0 },
      entered: new Map(),
      scope: new Set<never>(),
    };
    relation.sides.push(side);
    application.sides.add(side);
    world.wakeAll(application.units);
  }
  world.relations.set(relation.key, relation);
  return relation;
}

/** Gives an application each peer relation that its charm declares and it lacks. */
export function addPeerRelations(world: World, application: Application): void {
  for (const endpoint of endpointsOf(application.charm.description)) {
    const ends = [{ application, endpoint }];
    if (endpoint.role === "peer" && !world.relations.has(keyOf(ends))) addRelation(world, ends);
  }
}
