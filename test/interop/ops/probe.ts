/** A charm that makes the calls of a scenario, and notes what each gave. probe.py is the same in Python. */
import {
  ActionFailure,
  active,
  blocked,
  defineAction,
  defineCharm,
  endpoint,
  maintenance,
  option,
  param,
  waiting,
} from "../../../src/index.ts";
import { ActionFailed, Harness, InconsistentState, on } from "../../../src/testing/index.ts";

const STATUSES = { active, blocked, maintenance, waiting };
const first = async ({ model }, endpoint) => (await model.relations(endpoint))[0];
const timeOf = (date) => date?.toISOString().replace(".000", "");

const CALLS = {
  event: ({ event }) => [event.name, event.relation?.unit, event.relation?.departingUnit],
  option: ({ options }, name) => options[name],
  isLeader: ({ model }) => model.unit.isLeader(),
  relationIds: async ({ model }, endpoint) => (await model.relations(endpoint)).map(({ id }) => id),
  units: async (context, endpoint) => (await first(context, endpoint)).unitNames(),
  remoteApp: async (context, endpoint) => (await first(context, endpoint)).appName(),
  remoteAppData: async (context, endpoint) => (await first(context, endpoint)).appData(),
  remoteUnitData: async (context, endpoint) => (await (await first(context, endpoint)).units())[0].data,
  ownAppData: async (context, endpoint) => (await first(context, endpoint)).ownApp.read(),
  setUnitData: async (context, endpoint, data) => (await first(context, endpoint)).ownUnit.update(data),
  setAppData: async (context, endpoint, data) => (await first(context, endpoint)).ownApp.update(data),
  report: ({ report }, name, message) => report(STATUSES[name](message)),
  reportApp: ({ model }, name, message) => model.app.report(STATUSES[name](message)),
  setAppStatus: ({ model }, name, message) => model.app.setStatus(STATUSES[name](message)),
  setPorts: ({ model }, ...ports) => model.unit.setPorts(ports),
  setVersion: ({ model }, version) => model.unit.setWorkloadVersion(version),
  address: async ({ model }, binding) => (await model.network(binding)).ingress[0],
  storage: async ({ model }, name) => (await model.storage(name)).map(({ id }) => id),
  resource: async ({ model, host }, name) => {
    const path = await model.resource(name);
    return path && host.files.read(path);
  },
  plannedUnits: async ({ model }) => (await model.goalState()).plannedUnits.length,
  cloud: async ({ model }) => {
    const { type, name, region, credential } = await model.cloud();
    return [type, name, region, credential.authType, credential.attributes];
  },
  readSecret: ({ model }, ref) => model.secrets.read(ref),
  async putSecret({ model }, label, content, { expire, ...policy } = {}) {
    await model.secrets.put(label, content, { ...policy, expire: expire && new Date(expire) });
  },
  async secretInfo({ model }, label) {
    const { revision, rotate, expire, description } = await model.secrets.info(label);
    return [revision, rotate, timeOf(expire), description];
  },
  grantSecret: async (context, label, endpoint) =>
    context.model.secrets.grant(await context.model.secrets.find(label), await first(context, endpoint)),
  removeSecret: ({ model }, label) => model.secrets.remove(label),
  params: ({ call }) => call.params,
  progress: ({ call }, line) => call.progress(line),
  setResults: ({ outcome }, results) => void Object.assign(outcome, results),
  fail: ({ outcome }, message) => Promise.reject(new ActionFailure(message, { results: outcome })),
};

export function probeOf(calls = [], answers = []) {
  async function run(context, call) {
    const outcome = {};
    for (const [name, ...args] of calls) answers.push(await CALLS[name]({ ...context, call, outcome }, ...args));
    return outcome;
  }
  const about = { description: "" };
  const params = {
    name: param.string({ ...about, required: true }),
    count: param.int({ ...about, default: 3 }),
    speed: param.enum({ ...about, choices: ["slow", "fast"] }),
    tags: param.array({ ...about, items: param.string(about) }),
    limits: param.object({ ...about, properties: { cpu: param.int(about) } }),
  };
  return defineCharm({
    name: "probe",
    summary: "",
    description: "",
    options: {
      word: option.string({ ...about, default: "hello" }),
      count: option.int(about),
      ratio: option.float(about),
      token: option.secret(about),
    },
    requires: { db: endpoint({ interface: "db", optional: true }), one: endpoint({ interface: "one", limit: 1 }) },
    peers: { peers: endpoint({ interface: "peers" }) },
    extraBindings: ["admin"],
    resources: { tool: { type: "file", filename: "tool", description: "" } },
    storage: { data: { type: "filesystem", multiple: { range: "0-2" } } },
    actions: { plain: defineAction({ ...about, run }), typed: defineAction({ ...about, params, run }) },
    steps: [(context) => run(context)],
  });
}

/** In the form that probe.py gives. */
export async function play({ state = {}, event: [name, ...args] = ["updateStatus"], calls }) {
  const answers = [];
  const subject = name.startsWith("secret") ? [state.secrets?.[args[0]] ?? { label: "none" }, args[1]] : args;
  let result;
  try {
    result = await new Harness(probeOf(calls, answers)).run(on[name](...subject), state);
  } catch (error) {
    if (!(error instanceof ActionFailed)) return { outcome: error instanceof InconsistentState ? "refused" : "error" };
    result = { ...error.result, failure: error.message };
  }
  const { relations, secrets, status, appStatus, ports, workloadVersion } = result.state;
  const summary = {
    outcome: result.failure ? `failed: ${result.failure}` : "done",
    answers,
    status: [status.name, status.message],
    appStatus: appStatus ? [appStatus.name, appStatus.message] : ["unknown", ""],
    ports,
    workloadVersion,
    unitData: relations.map(({ localUnitData }) => localUnitData),
    appData: relations.map(({ localAppData: { "charm.v1.leader": _, ...data } }) => data),
    secrets: secrets.map((each) => [each.label, each.owner, each.content, each.rotate, timeOf(each.expire)]),
    grants: secrets.map(({ grants }) => grants),
    results: result.results,
    progress: result.progress,
  };
  return JSON.parse(JSON.stringify(summary));
}
