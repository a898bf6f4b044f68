import type { Action } from "./action.ts";
import type { Charm } from "./charm.ts";
import type { ActionDescription, CharmDescription } from "./description.ts";
import type { Endpoints } from "./endpoint.ts";
import { schemaOf } from "./params.ts";
import { checkName } from "./spelling.ts";

const NAME_RULES = {
  charm: /^[a-z][a-z0-9]*(-[a-z0-9]*[a-z][a-z0-9]*)*$/,
  endpoint: /^[a-z][a-z0-9]*([-_][a-z0-9]+)*$/,
  action: /^[a-z0-9]([a-z0-9-]*[a-z0-9])?$/,
};

const FIELDS: Record<keyof Charm["definition"], true> = {
  name: true,
  summary: true,
  description: true,
  subordinate: true,
  assumes: true,
  resources: true,
  storage: true,
  options: true,
  provides: true,
  requires: true,
  peers: true,
  extraBindings: true,
  programs: true,
  holds: true,
  guards: true,
  on: true,
  steps: true,
  onLeaving: true,
  teardown: true,
  actions: true,
};

const PLAIN_HOOKS = [
  ...["install", "start", "config-changed", "upgrade-charm", "update-status", "stop", "remove"],
  ...["leader-elected", "leader-settings-changed", "pre-series-upgrade", "post-series-upgrade"],
  ...["secret-changed", "secret-expired", "secret-remove", "secret-rotate"],
];
const RELATION_EVENTS = ["created", "joined", "changed", "departed", "broken"];

function hooksOf({ provides, requires, peers, storage = {} }: Charm["definition"]): string[] {
  const endpoints = [...Object.keys({ ...provides, ...requires, ...peers }), "juju-info"];
  return [
    ...PLAIN_HOOKS,
    ...endpoints.flatMap((name) => RELATION_EVENTS.map((event) => `${name}-relation-${event}`)),
    ...Object.keys(storage).flatMap((name) => [`${name}-storage-attached`, `${name}-storage-detaching`]),
  ];
}

/** Derives the YAML that Juju reads from a charm's declarations, and refuses names that Juju would. */
export function describe(charm: Charm["definition"]): CharmDescription {
  const { name, summary, description, subordinate, assumes, resources, storage, provides, requires, peers } = charm;
  checkNames("charm", [name]);
  const endpoints = [provides, requires, peers].flatMap((each) => Object.keys(each ?? {}));
  checkNames("endpoint", [...endpoints, ...(charm.extraBindings ?? [])]);
  checkNames("action", Object.keys(charm.actions ?? {}));
  for (const field of Object.keys(charm)) checkName("field of a charm", field, Object.keys(FIELDS));
  for (const hook of Object.keys(charm.on ?? {})) checkName("hook", hook, hooksOf(charm));
  return {
    metadata: compact({
      name,
      summary,
      description,
      subordinate,
      assumes,
      provides: describeEndpoints(provides),
      requires: describeEndpoints(requires),
      peers: describeEndpoints(peers),
      "extra-bindings": charm.extraBindings && Object.fromEntries(charm.extraBindings.map((each) => [each, null])),
      resources,
      storage,
    }),
    config: {
      options: mapValues(charm.options ?? {}, ({ type, default: value, description }) =>
        compact({ type, default: value, description }),
      ),
    },
    actions: mapValues(charm.actions ?? {}, describeAction),
  };
}

function describeEndpoints(endpoints: Endpoints | undefined) {
  return endpoints && mapValues(endpoints, ({ bind: _, ...description }) => description);
}

function describeAction({ description, params }: Action<never>): ActionDescription {
  const { properties, required } = schemaOf(params ?? {});
  return compact({
    description,
    params: params && properties,
    required,
    // Juju 3.6 and 4 have different defaults, and a misspelt parameter must not be ignored.
    additionalProperties: false,
  });
}

function checkNames(kind: keyof typeof NAME_RULES, names: readonly string[]): void {
  for (const [index, name] of names.entries()) {
    if (!NAME_RULES[kind].test(name)) throw new Error(`Juju does not accept "${name}" as the name of a ${kind}`);
    if (names.indexOf(name) !== index) throw new Error(`The ${kind} "${name}" is declared twice`);
  }
}

function mapValues<A, B>(record: Readonly<Record<string, A>>, convert: (value: A) => B): Record<string, B> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, convert(value)]));
}

function compact<T extends object>(object: T): T {
  return Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined)) as T;
}
