/** Every request here is answered in memory, by the fake machine's handlers. */
import { execFileSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { controlPlane } from "../../src/charms/kubernetes-control-plane/charm.ts";
import { worker } from "../../src/charms/kubernetes-worker/charm.ts";
import { hashOf } from "../../src/interfaces/cloud-integration/index.ts";
import { defineCharm } from "../../src/juju/index.ts";
import { integrate } from "../../src/kubernetes/cloud.ts";
import { UnreachableError } from "../../src/machine/host.ts";
import { Stage } from "./stage.ts";

const CLUSTER = "kubernetes-abc";
const VENDOR = "/sys/devices/virtual/dmi/id/sys_vendor";
const MODEL = "00000000-0000-4000-8000-000000000000";
const enabled = (names: string) => Object.fromEntries(names.split(" ").map((name) => [`enable-${name}`, true]));

const OWNED = { [`kubernetes.io/cluster/${CLUSTER}`]: "owned" };
const NAMED = { "k8s-io-cluster-name": CLUSTER };
const COMMON = {
  charm: "kubernetes-worker",
  "model-uuid": MODEL,
  ...enabled("instance-inspection dns object-storage-management"),
};
const COMMON_EXTRAS = {
  charm: "kubernetes-control-plane",
  ...enabled("network-management block-storage-management security-management"),
};

const CLOUDS = {
  aws: {
    vendor: "Amazon EC2",
    machine: "i-0abc",
    metadata({ method, path, headers }) {
      if (method === "PUT")
        return path === "/latest/api/token" && headers["x-aws-ec2-metadata-token-ttl-seconds"] && "t0k=";
      const facts = { "/latest/meta-data/instance-id": "i-0abc", "/latest/meta-data/placement/region": "us-west-2" };
      return headers["x-aws-ec2-metadata-token"] === "t0k=" && facts[path];
    },
    worker: {
      "instance-id": "i-0abc",
      region: "us-west-2",
      "instance-tags": OWNED,
      "instance-security-group-tags": OWNED,
      "instance-subnet-tags": OWNED,
      "object-storage-management-patterns": ["arn:aws:s3:::kubernetes-*"],
      ...enabled("instance-inspection dns-management object-storage-management"),
    },
    controlPlane: {
      "instance-tags": { ...OWNED, "k8s.io/role/master": "true" },
      ...enabled("network-management block-storage-management load-balancer-management"),
      ...enabled("autoscaling-readonly instance-modification region-readonly"),
    },
  },
  gcp: {
    vendor: "Google",
    machine: "juju-1",
    metadata: ({ path, headers }) =>
      headers["metadata-flavor"] === "Google" &&
      { name: "juju-1", zone: "projects/42/zones/us-east1-b" }[path.replace("/computeMetadata/v1/instance/", "")],
    worker: { ...COMMON, instance: "juju-1", zone: "us-east1-b", "instance-labels": NAMED },
    controlPlane: { ...COMMON_EXTRAS, "instance-labels": { ...NAMED, "k8s-io-role-master": "master" } },
  },
  azure: {
    vendor: "Microsoft Corporation",
    machine: "02aa",
    metadata: ({ path, headers }) =>
      headers.metadata === "true" &&
      path === "/metadata/instance" &&
      JSON.stringify({
        compute: {
          vmId: "02aa",
          name: "machine-1",
          location: "westus",
          resourceGroupName: "grüppe",
          subscriptionId: "5ub",
        },
      }),
    worker: {
      ...COMMON,
      "vm-id": "02aa",
      "vm-name": "machine-1",
      "vm-location": "westus",
      "res-group": "grüppe",
      "subscription-id": "5ub",
      "instance-tags": NAMED,
    },
    controlPlane: {
      ...COMMON_EXTRAS,
      "instance-tags": { ...NAMED, "k8s-io-role-master": "master" },
      ...enabled("loadbalancer-management"),
    },
  },
};

const only = ({ definition }, step) => defineCharm({ ...definition, guards: [], steps: [step] });
const CHARMS = {
  worker: only(worker, (context) => integrate(context, false, async () => CLUSTER)),
  controlPlane: only(
    controlPlane,
    controlPlane.definition.steps.find(({ name }) => name === "integrateWithCloud"),
  ),
};

function unitOn(name, role = "worker", localUnitData = {}) {
  const secrets = [
    { owner: "application", label: "cluster", content: { version: "1", name: CLUSTER, "signing-key": "key" } },
  ];
  const unit = new Stage().unit(CHARMS[role], "node/0", { secrets });
  unit.host.disk.write(VENDOR, `${CLOUDS[name].vendor}\n`);
  unit.host.onRequest(({ method, url, headers }) => {
    const body = CLOUDS[name].metadata({ method, path: new URL(url).pathname, headers });
    return body ? { status: 200, body } : { status: 401, body: "" };
  });
  unit.relate({ endpoint: name, remoteApp: "integrator", localUnitData });
  return unit;
}

const receiptOf = (name, bag) => (name === "aws" ? hashOf(bag) : bag.requested);

function complete(unit, name, receipt = receiptOf(name, unit.relation(name).localUnitData)) {
  const completed = JSON.stringify({ other: "machine", [CLOUDS[name].machine]: receipt });
  unit.relate({ endpoint: name, remoteUnits: { "integrator/0": { completed: "{" }, "integrator/1": { completed } } });
  return unit.fire();
}

const WAITING = "waiting: Waiting for integrator to tag this machine and grant it rights";

describe.each(Object.keys(CLOUDS))("on %s", (name) => {
  test.each(Object.keys(CHARMS))("a %s asks once, and waits until that request is completed", async (role) => {
    const unit = unitOn(name, role);
    await unit.fire();
    const entries = Object.entries(unit.relation(name).localUnitData).filter(
      ([key]) => !/address|egress|requested/.test(key),
    );
    expect(Object.fromEntries(entries.map(([key, text]) => [key, JSON.parse(text)]))).toEqual({
      ...CLOUDS[name].worker,
      ...CLOUDS[name][role],
    });
    await complete(unit, name, "that of an older request");
    expect(unit.status).toBe(WAITING);
    const { requests, toolCalls } = await complete(unit, name);
    expect([unit.status, requests, toolCalls.filter(([tool]) => tool === "relation-set")]).toEqual([
      "active: Ready",
      [],
      [],
    ]);
  });

  test("the Python charm's request stays as it is, until the cluster's differs", async () => {
    const left = Object.entries(CLOUDS[name].worker).map(([key, value]) => [key, JSON.stringify(value, null, 1)]);
    const bag = { ...Object.fromEntries(left), requested: name === "aws" ? "true" : "pythons-hash" };
    const unit = unitOn(name, "worker", bag);
    const { requests } = await unit.fire();
    const published = unit.relation(name).localUnitData;
    expect([published, requests]).toEqual([expect.objectContaining(bag), []]);

    await complete(unit, name);
    unit.relate({ endpoint: name, localUnitData: { ...published, "enable-instance-inspection": "false" } });
    await unit.fire();
    expect(unit.relation(name).localUnitData["enable-instance-inspection"]).toBe("true");
    // On AWS the request is now the one that was completed.
    expect(unit.status).toBe(name === "aws" ? "active: Ready" : WAITING);
  });

  test.each([
    ["is away", () => Promise.reject(new UnreachableError("no answer")), "no answer"],
    ["refuses", () => ({ status: 403, body: "" }), "HTTP 403"],
    ["is a captive portal", () => ({ status: 200, body: "<html> hello" }), "an unexpected answer"],
  ])("nothing is asked for while the metadata service %s", async (_, handler, reason) => {
    const unit = unitOn(name);
    unit.host.onRequest(handler);
    await unit.fire();
    expect(unit.status).toContain(`waiting: Waiting for the cloud's metadata service: ${reason}`);
    expect(unit.relation(name).localUnitData).not.toHaveProperty("requested");
  });
});

test.each([
  ["Google", "blocked: This machine is on gce, not on aws: remove the aws relation"],
  ["QEMU", "blocked: This machine is not on aws: remove the aws relation"],
])("an aws relation on a machine by %s says so, and asks nobody", async (vendor, status) => {
  const unit = unitOn("aws");
  unit.host.disk.write(VENDOR, vendor);
  const { requests } = await unit.fire();
  expect([unit.status, requests]).toEqual([status, []]);
});

test("the hash is Python's, whatever the databag holds", () => {
  const bag = {
    "ingress-address": "10.0.0.1",
    "egress-subnets": "fd00::1/128",
    tags: JSON.stringify({ b: [1, null, {}], 10: "é\u007f\n😀/", 9: true, "\uffff": [], "😀": "" }),
    none: "null",
  };
  const script = `
import hashlib, json, sys
def decode(text):
    try: return json.loads(text)
    except ValueError: return text
bag = {key: decode(text) for key, text in json.loads(sys.stdin.buffer.read()).items()}
print(hashlib.sha256(json.dumps(bag, sort_keys=True).encode()).hexdigest(), end="")`;
  expect(hashOf(bag)).toBe(execFileSync("python3", ["-c", script], { input: JSON.stringify(bag), encoding: "utf8" }));
});
