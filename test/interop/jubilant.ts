import { describe, expect, test } from "vitest";
import { CONTROL_PLANE, WORKER } from "../../lab/src/names.ts";
import { whoHas } from "../cluster/support/kubernetes.ts";
import { kubectl, labctl } from "../cluster/support/lab.ts";
import { hostnameOf, units } from "../cluster/support/model.ts";
import type { Builder } from "./support/charmcraft.ts";
import { jubilant, waitWithJubilant } from "./support/jubilant.ts";
import { zipPythonCharm } from "./support/python-charms.ts";

export function describeJubilant(builder: Builder, scratch: string) {
  describe("Jubilant", () => {
    test("status shows units, subordinates and relations", async () => {
      const { apps } = await jubilant("status");
      const { machine, subordinates, "public-address": address } = (await units())[`${WORKER}/0`];

      const unit = apps[WORKER].units[`${WORKER}/0`];
      expect(unit).toMatchObject({ machine, public_address: address, workload_status: { current: "active" } });
      expect(Object.keys(unit.subordinates)).toEqual(Object.keys(subordinates));
      expect(apps[WORKER].relations["kube-control"]).toMatchObject([{ related_app: CONTROL_PLANE }]);
    });

    test("config sets an option that reaches the Node, reads it with its type, and resets it", async () => {
      const before = await jubilant("config", [WORKER]);
      await jubilant("config", [WORKER, { labels: "driver=jubilant" }]);
      await waitWithJubilant();

      expect(await jubilant("config", [WORKER])).toEqual({ ...before, labels: "driver=jubilant" });
      const labelled = await kubectl("get", "nodes", "--selector=driver=jubilant", "--output=name");
      expect(labelled.split("\n")).toContain(`node/${await hostnameOf(`${WORKER}/0`)}`);

      await jubilant("config", [WORKER], { reset: "labels" });
      expect(await jubilant("config", [WORKER])).toEqual(before);
      await expect(jubilant("config", [WORKER, { nope: 1 }])).rejects.toThrow(/^CLIError.*unknown option "nope"/s);
    });

    test("run passes parameters and returns results, and raises a failure", async () => {
      const leader = `${CONTROL_PLANE}/leader`;
      const { status, results } = await jubilant("run", [leader, "get-kubeconfig"]);
      expect(status).toBe("completed");
      expect(await whoHas(JSON.parse(results.kubeconfig).users[0].user.token)).toBe("admin");

      const refused = jubilant("run", [leader, "namespace-create", { name: "default" }]);
      await expect(refused).rejects.toThrow(/^TaskError.*failed.*default/s);
    });

    test("exec runs on a unit with hook tools, and raises an exit code", async () => {
      const unit = `${WORKER}/0`;
      const { machine, "public-address": address } = (await units())[unit];
      const task = await jubilant("exec", ["unit-get", "public-address"], { unit });
      expect(task).toMatchObject({ return_code: 0, stdout: `${address}\n` });

      const failed = jubilant("exec", ["echo oops >&2; exit 3"], { machine });
      await expect(failed).rejects.toThrow(/^TaskError.*return code 3.*oops/s);
    });

    test("deploy and integrate add an application, which wait sees served", async () => {
      const archive = await zipPythonCharm("kube-control-requirer", scratch);
      const user = "system:node:jubilant";
      await jubilant("deploy", [archive, "added"], { to: builder.machine(), config: { schemas: "0", user } });
      await jubilant("integrate", ["added", CONTROL_PLANE]);
      await waitWithJubilant();
      await labctl("settle");

      const { results } = await jubilant("run", ["added/leader", "report"]);
      expect(await whoHas(JSON.parse(results.read).credentials.kubelet_token)).toBe(user);
      await jubilant("remove_application", ["added"]);
      await labctl("settle");
    });

    test("refresh moves an application to the next revision", async () => {
      const { charm_rev: before } = (await jubilant("status")).apps.easyrsa;
      await jubilant("refresh", ["easyrsa"], { path: builder.archive("easyrsa"), force: true });

      expect((await waitWithJubilant()).apps.easyrsa.charm_rev).toBe(before + 1);
    });
  });
}
