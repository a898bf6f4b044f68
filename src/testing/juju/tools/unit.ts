import { mapValues, merged, own } from "../data.ts";
import { agentDirectory } from "../environment.ts";
import { JujuError, UsageError } from "../errors.ts";
import { applicationStatus, goalState, workloadStatus } from "../goal-state.ts";
import { effectiveConfig } from "../metadata.ts";
import { writeBag } from "../scope.ts";
import type { Status } from "../state.ts";
import { parseSettings } from "./settings-file.ts";
import { select, type Tool } from "./tool.ts";

const SETTABLE = ["maintenance", "blocked", "waiting", "active"];
const LOG_LEVELS = ["TRACE", "DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"];
const MAX_STATE_KEY = 256;
const MAX_STATE_VALUE = 65536;

/** The tools that Juju 4 removed. */
export const leaderSettingsTools: Record<string, Tool> = {
  "leader-get": {
    format: "smart",
    maxArguments: 1,
    run(context, call) {
      const settings = context.once("leader settings", () => context.unit.application.leaderSettings.data);
      return select(settings, call.args[0]);
    },
  },

  "leader-set": {
    run(context, call) {
      const changes = call.pairs();
      context.requireLeader("cannot write leadership settings: cannot write settings: not the leader");
      const { leaderSettings, units } = context.unit.application;
      if (writeBag(leaderSettings, merged(leaderSettings.data, changes))) context.world.wakeAll(units);
      context.unit.agent.leaderSettings = leaderSettings.version;
      context.forget("leader settings");
    },
  },
};

export const unitTools: Record<string, Tool> = {
  "config-get": {
    format: "smart",
    switches: ["all", "a"],
    maxArguments: 1,
    run(context, call) {
      const { description } = context.unit.charm;
      const [key] = call.args;
      const config = context.once("config", () => effectiveConfig(description, context.unit.application.config));
      if (!call.has("all", "a")) return select(config, key);
      if (key) throw new UsageError(`cannot use argument --all together with key "${key}"`);
      return { ...mapValues(description.config.options, () => null), ...config };
    },
  },

  "is-leader": { format: "smart", maxArguments: 0, run: (context) => context.isLeader() },

  "credential-get": {
    format: "smart",
    maxArguments: 0,
    run({ unit: { application } }) {
      if (!application.cloud) throw new JujuError("cannot access cloud credentials: permission denied");
      const { identityEndpoint, storageEndpoint, credential, caCertificates, skipTlsVerify, ...same } =
        application.cloud;
      return {
        ...same,
        "identity-endpoint": identityEndpoint,
        "storage-endpoint": storageEndpoint,
        credential: credential && { "auth-type": credential.authType, attrs: credential.attributes },
        cacertificates: caCertificates,
        "skip-tls-verify": skipTlsVerify,
      };
    },
  },

  "goal-state": { format: "yaml", maxArguments: 0, run: ({ unit }) => goalState(unit) },

  "status-get": {
    format: "smart",
    switches: ["include-data", "application"],
    maxArguments: 0,
    run(context, call) {
      const { unit } = context;
      const detailed = call.has("include-data");
      const bare = !detailed && (call.option("format") ?? "smart") === "smart";
      const details = ({ status, message }: Status) => (detailed ? { status, message, "status-data": {} } : { status });
      if (!call.has("application")) {
        const current = context.once("status", () => unit.status);
        return bare ? current.status : details(current);
      }
      context.requireLeader("finding application status: this unit is not the leader");
      const current = applicationStatus(unit.application);
      const units = [...unit.application.units].map((each) => [each.name, details(workloadStatus(each))]);
      return bare
        ? current.status
        : { "application-status": { ...details(current), units: Object.fromEntries(units) } };
    },
  },

  "status-set": {
    switches: ["application"],
    maxArguments: 2,
    run(context, call) {
      const { unit, world } = context;
      const name = call.required(0, "invalid args, require <status> [message]");
      if (!SETTABLE.includes(name)) {
        throw new UsageError(`invalid status "${name}", expected one of [${SETTABLE.join(" ")}]`);
      }
      const status = world.status(name, call.args[1]);
      if (call.has("application")) {
        context.requireLeader();
        unit.application.status = status;
      } else {
        unit.status = status;
        unit.agent.statusSet = true;
      }
      world.announce();
    },
  },

  "application-version-set": {
    maxArguments: 1,
    run({ unit }, call) {
      unit.version = call.required(0, "no version specified");
      unit.application.version = unit.version;
    },
  },

  "juju-log": {
    switches: ["debug"],
    options: ["l", "log-level", "format"],
    run({ world, unit, hook }, call) {
      call.required(0, "no message specified");
      const given = (call.option("l") ?? call.option("log-level") ?? "").toUpperCase().replace(/^WARN$/, "WARNING");
      const level = call.has("debug") ? "DEBUG" : (LOG_LEVELS.find((each) => each === given) ?? "INFO");
      const prefix = hook.relation ? `${hook.env?.JUJU_RELATION_ID}: ` : "";
      world.log(unit, level, `unit.${unit.name}.juju-log`, prefix + call.args.join(" "));
    },
  },

  "juju-reboot": {
    switches: ["now"],
    maxArguments: 0,
    run(context, call) {
      if (context.action) throw new JujuError("juju-reboot is not supported when running an action.");
      context.reboot = call.has("now") ? "now" : "after";
    },
  },

  "resource-get": {
    verbatim: true,
    maxArguments: 1,
    run({ world, unit }, call) {
      const name = call.required(0, "missing required resource name");
      const { description, resources } = unit.application.charm;
      const declared = own(description.metadata.resources, name);
      const source = own(resources, name);
      if (!declared || source === undefined) {
        const missing = `resource#${unit.application.name}/${name} not found`;
        throw new JujuError(`could not download resource: HTTP request failed: ${missing}`);
      }
      const path = `${agentDirectory(unit)}/resources/${name}/${declared.filename}`;
      world.driver.deliverResource?.(unit.machine.id, source, path);
      return path;
    },
  },

  "state-get": {
    format: "smart",
    switches: ["strict"],
    maxArguments: 1,
    run({ state }, call) {
      const [key = "-"] = call.args;
      if (key === "-") return Object.keys(state).length > 0 ? state : null;
      const value = own(state, key);
      if (value === undefined && call.has("strict")) throw new JujuError(`"${key}" not found`);
      return value ?? "";
    },
  },

  "state-set": {
    options: ["file"],
    run(context, call) {
      const changes = { ...parseSettings(call.input()), ...call.pairs() };
      for (const [key, value] of Object.entries(changes)) {
        if (Buffer.byteLength(key) > MAX_STATE_KEY) {
          throw new JujuError(`max allowed key length (${MAX_STATE_KEY}) exceeded`);
        }
        if (Buffer.byteLength(value) > MAX_STATE_VALUE) {
          throw new JujuError(`max allowed value length (${MAX_STATE_VALUE}) exceeded`);
        }
      }
      context.state = { ...context.state, ...changes };
    },
  },

  "state-delete": {
    maxArguments: 1,
    run(context, call) {
      context.state = Object.fromEntries(Object.entries(context.state).filter(([key]) => key !== call.args[0]));
    },
  },
};
