import { merged, own } from "../data.ts";
import { JujuError, UsageError } from "../errors.ts";
import { isBinding } from "../metadata.ts";
import { parseAddresses, preferredAddress } from "../network.ts";
import { isPeer, opposite } from "../scope.ts";
import { parseSettings } from "./settings-file.ts";
import { RELATION_FLAGS, select, type Tool } from "./tool.ts";

const NETWORK_FIELDS = ["bind-address", "ingress-address", "egress-subnets", "primary-address"];

export const relationTools: Record<string, Tool> = {
  "relation-ids": {
    format: "smart",
    maxArguments: 1,
    run({ unit, hook }, call) {
      const name = call.args[0] ?? hook.relation?.membership.side.endpoint.name;
      if (name === undefined) throw new UsageError("no endpoint name specified");
      return [...unit.memberships.values()]
        .filter(
          ({ side, dying, members }) => side.endpoint.name === name && (!dying || isPeer(side) || members.size > 0),
        )
        .map(({ side }) => `${name}:${side.id}`)
        .sort();
    },
  },

  "relation-list": {
    format: "smart",
    switches: ["app"],
    options: RELATION_FLAGS,
    maxArguments: 0,
    run(context, call) {
      const membership = call.relation(context);
      return call.has("app") ? opposite(membership.side).alias : context.members(membership);
    },
  },

  "relation-get": {
    format: "smart",
    switches: ["app"],
    options: RELATION_FLAGS,
    maxArguments: 2,
    run(context, call) {
      const membership = call.relation(context);
      const { env } = context.hook;
      const [key, given] = call.args;
      const name = given || env?.JUJU_REMOTE_UNIT || env?.JUJU_REMOTE_APP;
      if (!name) throw new UsageError("no unit or application specified");
      const [application = "", number] = name.split("/");
      // In a hook about the application's bag, that bag is the default.
      if (call.has("app") || (!given && number === undefined)) {
        return select(context.applicationBag(membership.side, application), key);
      }
      if (number === undefined) throw new UsageError(`expected unit name, got application name "${name}"`);
      return select(context.unitBag(membership, name), key);
    },
  },

  "relation-set": {
    format: "smart",
    switches: ["app"],
    options: [...RELATION_FLAGS, "file"],
    run(context, call) {
      const membership = call.relation(context);
      const { side } = membership;
      const changes = { ...parseSettings(call.input()), ...call.pairs() };
      if (call.has("app")) {
        context.requireLeader("cannot write relation settings");
        context.applicationBags.set(side, merged(context.ownApplicationBag(side), changes));
      } else {
        context.unitBags.set(membership, merged(context.unitBag(membership, context.unit.name), changes));
      }
    },
  },

  "relation-model-get": {
    format: "smart",
    options: RELATION_FLAGS,
    maxArguments: 0,
    run: (context, call) => ({ uuid: opposite(call.relation(context).side).application.model.uuid }),
  },

  "network-get": {
    format: "smart",
    switches: NETWORK_FIELDS,
    options: RELATION_FLAGS,
    maxArguments: 1,
    run(context, call) {
      const { machine, charm, bindings } = context.unit;
      const side = call.optionalRelation(context)?.side;
      const binding = call.required(0, "no arguments specified");
      if (side?.relation.life === "dead") throw new JujuError(`relation ${side.id} not found`);
      const all = parseAddresses(own(bindings, binding) ?? machine.addresses);
      const [first] = all;
      if (!first || !isBinding(charm.description, binding)) {
        throw new JujuError(`no network config found for binding "${binding}"`);
      }
      const addresses = all
        .filter(({ egress }) => egress)
        .map(({ value, cidr }) => ({ hostname: "", value, address: value, cidr }));
      const egress = first.egress ? [first.egress] : undefined;
      const asked = NETWORK_FIELDS.filter((field) => call.has(field));
      const bind = addresses[0]?.value ?? "";
      const values = [bind, first.value, egress ?? [], bind];
      const fields = Object.fromEntries(asked.map((field) => [field, values[NETWORK_FIELDS.indexOf(field)]]));
      if (asked.length > 0) return select(fields, asked.length === 1 ? asked[0] : undefined);
      const device = { "mac-address": "", "interface-name": "eth0", addresses };
      return {
        "bind-addresses": addresses.length > 0 ? [device] : undefined,
        "egress-subnets": egress,
        "ingress-addresses": all.map(({ value }) => value),
      };
    },
  },

  "unit-get": {
    format: "smart",
    maxArguments: 1,
    run(context, call) {
      const key = call.required(0, "no setting specified");
      if (key !== "private-address" && key !== "public-address") throw new UsageError(`unknown setting "${key}"`);
      const read = () => preferredAddress(context.unit.machine);
      const address = key === "public-address" ? context.once(key, read) : read();
      if (address === undefined) throw new JujuError(`${key.replace("-", " ")} not found`);
      return address;
    },
  },
};
