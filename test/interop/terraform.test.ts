/** The module in terraform/, run against the Juju provider's real schema with mocked answers. It needs no lab. */
import { copyFile, mkdir, readdir, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { seatsOf } from "../../lab/src/client/bundle-placement.ts";
import { hcl } from "../../src/pack/hcl.ts";
import { layout } from "../../src/pack/layout.ts";
import { charmFolders, readBundles } from "../../src/pack/project.ts";
import { terraformFiles } from "../../src/pack/terraform.ts";
import { useScratchFolder } from "../cluster/support/setup.ts";
import { initTerraform } from "./support/terraform.ts";

const MODULE = join(layout.root, "terraform");
const AWKWARD = `"a" \\n\n\t\${b} $\${c} %{ if d } é 🙂`;

/** What the shipped bundles may not have: listed machines, more guests than hosts, and options of every kind. */
const odd = stringify({
  "default-base": "ubuntu@22.04",
  machines: { 0: { constraints: "mem=16G" }, 1: null },
  applications: {
    etcd: { charm: "../dist/etcd.charm", num_units: 3, to: ["1", "0"], constraints: "mem=8G" },
    easyrsa: { charm: "../dist/easyrsa.charm", num_units: 1, to: ["0"], options: { for: AWKWARD, n: 1.5, on: true } },
    guest: { charm: "ubuntu", channel: "latest/stable", revision: 24, num_units: 4, to: ["etcd"] },
  },
  relations: [["etcd:certificates", "easyrsa:client"]],
});
const bundles = { ...(await readBundles()), odd };

const ours = (await charmFolders()).map((folder) => basename(folder));
const charms = Object.fromEntries(ours.map((name) => [name, { name: `my-${name}`, channel: "1/edge", revision: 7 }]));
const given = (variables) => ({
  model_uuid: "abe22490-a845-4a4d-ba52-7ec80a60aff5",
  bundle: "ha",
  charms,
  ...variables,
});

const scratch = useScratchFolder();
let terraform;

async function deploy(variables) {
  const { errors, state } = await terraform.simulate({ variables: given(variables) });
  expect(errors).toBe("");
  const { root_module, outputs } = state;
  const all = (type) => root_module.resources.filter((each) => each.type === type).map(({ values }) => values);
  const machines = all("juju_machine");
  const nameOf = (id) => machines.find(({ machine_id }) => machine_id === id).name;
  const applications = all("juju_application").map((each) => [
    each.name,
    { ...each, charm: each.charm[0], machines: each.machines?.map(nameOf).sort() ?? [] },
  ]);
  return {
    applications: Object.fromEntries(applications),
    machines: Object.fromEntries(machines.map((machine) => [machine.name, machine])),
    integrations: all("juju_integration").map((each) => each.application.map((end) => `${end.name}:${end.endpoint}`)),
    outputs,
  };
}

/** What a plan would do to the deployed ha.yaml, by the address of each of Juju's resources that it touches. */
async function changesAfter({ replace, ...variables }) {
  const next = { command: "plan", replace, variables: given(variables) };
  const { errors, plan } = await terraform.simulate({ variables: given({}) }, next);
  expect(errors).toBe("");
  const changes = plan.resource_changes.map(({ address, change }) => [address, change.actions.join()]);
  return Object.fromEntries(changes.filter(([address, action]) => address.startsWith("juju_") && action !== "no-op"));
}

describe("the Terraform module", { tags: "slow" }, () => {
  beforeAll(async () => {
    const files = (await readdir(MODULE)).filter((file) => file.endsWith(".tf"));
    for (const file of files) await copyFile(join(MODULE, file), join(scratch, file));
    await writeFile(join(scratch, "bundles.tf"), terraformFiles(bundles, [])[0].content);
    terraform = await initTerraform(scratch);
  }, 60 * 60_000);

  test("is formatted and valid", async () => {
    await terraform.run("fmt", "-check", "-diff", ".", MODULE);
    expect(JSON.parse((await terraform.run("validate", "-json")).stdout).diagnostics).toEqual([]);
  });

  test.each(Object.keys(bundles))("deploys what the bundle %s does", async (name) => {
    const bundle = parse(bundles[name]);
    const { applications, machines, integrations } = await deploy({ bundle: name });
    const placed = Object.entries(bundle.applications).map(([app, each]) => [
      app,
      { num_units: each.num_units ?? 0, to: (each.to ?? []).map(String) },
    ]);
    const seats = seatsOf(Object.fromEntries(placed), Object.keys(bundle.machines ?? {}));
    const base = bundle["default-base"];

    expect(Object.keys(applications).sort()).toEqual(Object.keys(bundle.applications).sort());
    for (const [app, { charm, channel, constraints, expose, options = {} }] of Object.entries(bundle.applications)) {
      const source = charm.endsWith(".charm") ? charms[basename(charm, ".charm")] : { name: charm, channel };
      expect(applications[app], app).toMatchObject({
        charm: { ...source, base },
        machines: seats.flatMap(({ application, machine }) => (application === app ? machine : [])).sort(),
        expose: expose ? [{ cidrs: null, endpoints: null, spaces: null }] : [],
        ...(constraints && { constraints }),
      });
      const config = Object.entries(options).map(([option, value]) => [option, String(value)]);
      expect(applications[app].config, app).toEqual(Object.fromEntries(config));
    }

    expect(Object.keys(machines).sort()).toEqual([...new Set(seats.map(({ machine }) => machine))].sort());
    for (const [key, machine] of Object.entries(machines)) {
      const { constraints } = bundle.machines?.[key] ?? bundle.applications[key.split("/")[0]] ?? {};
      expect(machine, key).toMatchObject({ base, ...(constraints && { constraints }) });
    }

    const sorted = (pairs) => pairs.map((ends) => ends.toSorted().join(" ")).sort();
    expect(sorted(integrations)).toEqual(sorted(bundle.relations));
  });

  test("takes changes to an application, and keeps the rest of it", async () => {
    const worker = { charm: "other", channel: "2/beta", revision: 9, base: "ubuntu@22.04", constraints: "mem=32G" };
    const { applications, machines, outputs } = await deploy({
      applications: {
        "kubernetes-worker": { ...worker, units: 4, expose: false },
        "kubernetes-control-plane": { units: 2, config: { "allow-privileged": true } },
        calico: { config: { vxlan: null } },
        etcd: { channel: "2/beta", storage_directives: { data: "20G" } },
      },
    });
    expect(applications["kubernetes-worker"]).toMatchObject({
      charm: { name: "other", channel: "2/beta", revision: 9, base: "ubuntu@22.04" },
      expose: [],
    });
    expect(machines["kubernetes-worker/3"]).toMatchObject({ base: "ubuntu@22.04", constraints: "mem=32G" });
    expect(applications["kubernetes-control-plane"].config).toEqual({
      ...parse(bundles.ha).applications["kubernetes-control-plane"].options,
      "allow-privileged": "true",
    });
    expect(applications.calico.config).not.toHaveProperty("vxlan");
    expect(applications["network-etcd"].machines).toEqual([
      "kubernetes-control-plane/0",
      "kubernetes-control-plane/1",
      "network-etcd/2",
    ]);
    expect(applications.etcd).toMatchObject({ charm: { name: "my-etcd" }, storage_directives: { data: "20G" } });
    expect([applications.etcd.charm.revision === 7, applications["network-etcd"].charm.revision]).toEqual([false, 7]);

    expect(outputs.app_names.value.calico).toBe("calico");
    expect(outputs.provides.value["network-etcd"].db).toBe("db");
    expect(outputs.requires.value["kubernetes-worker"].kube_control).toBe("kube-control");
    expect(outputs.machines.value.easyrsa).toEqual(outputs.machines.value.etcd.slice(0, 2));
  });

  test("takes one base for all, constraints for a listed machine, and Canonical's names if allowed", async () => {
    const { applications, machines } = await deploy({
      bundle: "odd",
      base: "ubuntu@24.04",
      machine_constraints: { 0: "cores=8" },
      charms: { ...charms, etcd: { name: "etcd", channel: "1/edge" } },
      allow_canonical_names: true,
    });
    expect(machines[0]).toMatchObject({ base: "ubuntu@24.04", constraints: "cores=8" });
    expect(applications.etcd.charm).toMatchObject({ name: "etcd", base: "ubuntu@24.04" });
  });

  test.each([
    [{ charms: { ...charms, etcd: undefined } }, "Say in charms where etcd is published"],
    [{ charms: { ...charms, etcd: { name: "etcd", channel: "1/edge" } } }, "Canonical's Python charm"],
    [{ applications: { etcd: { charm: "etcd" } } }, "Canonical's Python charm"],
    [{ charms: { ...charms, calico: charms.etcd } }, "This project's charms are easyrsa, etcd"],
    [{ bundle: "big" }, "The bundles are compact, core, ha"],
    [{ applications: { worker: { units: 1 } } }, "The bundle's applications are calico"],
    [{ applications: { etcd: { units: 0 } } }, "units must be a whole number"],
    [{ applications: { etcd: { units: 1.5 } } }, "units must be a whole number"],
    [{ applications: { calico: { units: 1 } } }, "takes neither units nor constraints"],
    [{ applications: { etcd: { base: "ubuntu@22.04" } } }, "easyrsa shares a machine that has another base"],
    [{ applications: { easyrsa: { constraints: "mem=1G" } } }, "easyrsa has no machine of its own"],
    [{ machine_constraints: { 0: "mem=1G" } }, "The bundle lists these machines: none"],
    // The provider's own checks.
    [{ model_uuid: "my-model" }, "must be a valid UUID"],
  ])("refuses bad input %#: $1", async (variables, message) => {
    const { errors } = await terraform.simulate({ command: "plan", variables: given(variables) });
    expect(errors).toContain(message);
  });

  test("adds a worker and touches nothing else, even with new constraints", async () => {
    const applications = {
      "kubernetes-worker": { units: 4, constraints: "mem=32G" },
      etcd: { constraints: "mem=32G" },
    };
    expect(await changesAfter({ applications })).toEqual({
      'juju_machine.this["kubernetes-worker/3"]': "create",
      'juju_application.this["kubernetes-worker"]': "update",
    });
  });

  test("a revision or an option that is known only after apply leaves the charm's name and base known", async () => {
    const caller = join(scratch, "caller");
    await mkdir(caller);
    const late = '{ name = "my-etcd", channel = "1/edge", revision = terraform_data.late.output }';
    const main = `resource "terraform_data" "late" { input = 3 }
      module "cluster" {
        source       = "../"
        model_uuid   = ${hcl(given({}).model_uuid)}
        bundle       = "core"
        charms       = merge(${hcl(charms)}, { etcd = ${late} })
        applications = { calico = { revision = terraform_data.late.output, config = { a = sensitive(terraform_data.late.id) } } }
      }`;
    await writeFile(join(caller, "main.tf"), main);
    await copyFile(join(MODULE, "versions.tf"), join(caller, "versions.tf"));
    const { errors, plan } = await (await initTerraform(caller)).simulate({ command: "plan", variables: {} });
    expect(errors).toBe("");
    const planned = (name) => plan.resource_changes.find(({ index }) => index === name).change.after;
    expect(planned("etcd").charm).toMatchObject([{ name: "my-etcd", base: "ubuntu@24.04" }]);
    expect(planned("calico").charm).toMatchObject([{ name: "calico", base: "ubuntu@24.04" }]);
  });

  test("integrates an application again when it is replaced", async () => {
    expect(await changesAfter({ replace: 'juju_application.this["containerd"]' })).toEqual({
      'juju_application.this["containerd"]': "delete,create",
      'juju_integration.this["containerd:containerd kubernetes-control-plane:container-runtime"]': "delete,create",
      'juju_integration.this["containerd:containerd kubernetes-worker:container-runtime"]': "delete,create",
    });
  });
});
