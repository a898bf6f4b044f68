import assert from "node:assert/strict";
import { KUBECONFIGS } from "../../../src/partners/cluster.ts";
import { SECRETS } from "../../../src/partners/objects.ts";

export const choose = (items, pick) => items[pick % items.length];

const SCRIBBLE = "scribble";
const JUJU_KEYS = ["egress-subnets", "ingress-address", "private-address"];
/** It tells of a turn that is over, and nothing else remembers that. */
const LAST_TICKET = "charm.v1.turn-passed";

const MANAGED_FILES = [
  ...Object.values(KUBECONFIGS),
  "/root/cdk/ca.crt",
  "/root/cdk/server.key",
  "/root/cdk/kubelet/config.yaml",
  "/root/cdk/serviceaccount.key",
  "/root/cdk/auth-webhook/bootstrap-token",
  "/root/cdk/auth-webhook/store-keys.json",
  "/var/snap/kubelet/current/args",
  "/var/snap/kube-apiserver/current/args",
  "/etc/nginx/nginx.conf",
];

export const memoryFilesOf = (unit) =>
  ["cache", "observations.json"].map(
    (name) => `/var/lib/juju/agents/unit-${unit.replace(/.*\./, "").replace("/", "-")}/charm/.memory/${name}`,
  );

const anyRunning = (run, a, b) => choose(run.running(choose(["cp", "w", ...run.apps], a)), b);

/** What is done behind a charm's back, of which no event tells it. They are operations like any other. */
export const MEDDLING = {
  damageMemory(run, [a, b, c]) {
    const unit = anyRunning(run, a, b);
    if (!unit) return undefined;
    const { disk } = run.model.host(unit);
    const path = choose(memoryFilesOf(unit), c % 4 === 0 ? 1 : 0);
    const how = choose(["delete", "truncate", "turn back"], c);
    const text = disk.read(path) ?? "";
    if (how === "delete") disk.remove(path);
    else if (how === "truncate") disk.write(path, text.slice(0, (text.length * b) / 1000), 0o600);
    else disk.write(path, choose(run.pastVersions.get(`${unit} ${path}`) ?? [""], a), 0o600);
    return `${how} ${path}`;
  },

  skipHook(run, [a, b, c]) {
    const unit = anyRunning(run, a, b);
    if (!unit) return undefined;
    const host = run.model.host(unit);
    const effect = 1 + (c % 2 === 0 ? c % 6 : c % 40);
    host.killAt(effect);
    run.skipping.add(unit);
    run.cancellers.push(() => host.killAt(undefined));
    return `kill ${unit} at effect ${effect}, and resolve it with --no-retry`;
  },

  /** Peer data is left alone: it is where a cluster keeps what cannot be worked out again. */
  editDatabag(run, [a, b, c]) {
    const app = choose(["cp", "w", "ca", ...run.fixedApps], a);
    const unit = choose(run.running(app), b);
    const entries = run.model.view
      .relations(app)
      .filter(({ ends, dying }) => ends.length > 1 && !dying)
      .flatMap(({ id, ends }) => {
        const { unitData, applicationData } = ends.find(({ application }) => application === app);
        const keysOf = (bag, flags) => Object.keys(bag ?? {}).map((key) => [`-r ${id}${flags}`, key]);
        return [
          ...keysOf(unitData[unit], ""),
          ...keysOf(unit === run.cluster.leaderOf(app) && applicationData, " --app"),
        ];
      })
      .filter(([, key]) => !JUJU_KEYS.includes(key) && key !== LAST_TICKET);
    if (!unit || entries.length === 0) return undefined;
    const [flags, key] = choose(entries, c);
    // The CA holds an application to the first role that it sees.
    if (key === "role" && Object.keys(run.cluster.troubles).length > 0) return undefined;
    const command = `relation-set ${flags} ${key}=${a % 2 === 0 ? "" : SCRIBBLE}`;
    run.model.exec(unit, command);
    return `exec on ${unit}: ${command}`;
  },

  editFile(run, [a, b, c]) {
    const unit = anyRunning(run, a, b);
    const disk = unit && run.model.host(unit).disk;
    const path = choose(
      MANAGED_FILES.filter((path) => disk?.stat(path)),
      c,
    );
    if (!path) return undefined;
    if (a % 2 === 0) disk.remove(path);
    else disk.write(path, SCRIBBLE, 0o644);
    run.editedFiles.push({ unit, path });
    return `${a % 2 === 0 ? "delete" : "overwrite"} ${path} on ${unit}`;
  },

  editToken(run, [a, b]) {
    const { objects, tokens } = run.cluster.daemons;
    const token = choose(tokens, a);
    if (!token) return undefined;
    const path = `${SECRETS}/${token.name}`;
    const secret = objects.get(path);
    const held = secret.data.sealed ? "sealed" : "password";
    const [field, value] = choose(
      [
        [],
        ["uid", "w/77"],
        ["username", SCRIBBLE],
        ["groups", SCRIBBLE],
        [held, ""],
        // A seal keeps the id of its key.
        [held, `${atob(secret.data.sealed ?? "").slice(0, 9)}${`${a}`.repeat(40)}`],
      ],
      b,
    );
    if (field) objects.set(path, { ...secret, data: { ...secret.data, [field]: btoa(value) } });
    else objects.delete(path);
    run.editedTokens.add(token.name);
    return field ? `set ${field} of ${token.name} to "${value}"` : `delete ${token.name}`;
  },
};

export function checkMeddlingIsUndone(run) {
  for (const { unit, path } of run.editedFiles) {
    if (!run.apps.some((app) => run.living(app).includes(unit))) continue;
    assert.notEqual(run.model.host(unit).disk.read(path) ?? SCRIBBLE, SCRIBBLE, `${path} on ${unit} was not restored`);
  }
  const scribbled = run.cluster.daemons.tokens.filter(({ user, groups }) => [user, ...groups].includes(SCRIBBLE));
  assert.deepEqual(scribbled, [], "An edited token is still there");
  for (const { key, ends } of run.model.view.relations()) {
    const bags = ends.flatMap(({ applicationData, unitData }) => [applicationData, ...Object.values(unitData)]);
    const entry = bags.flatMap(Object.entries).find(([, value]) => value === SCRIBBLE);
    assert(!entry, `${entry?.[0]} on ${key} was not restored`);
  }
}
