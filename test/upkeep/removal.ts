import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { CONTROL_PLANE, WORKER } from "../../lab/src/names.ts";
import { BUSYBOX, list, readyNodes, runPod } from "../cluster/support/kubernetes.ts";
import { create, eventually, juju, kubectl, labctl } from "../cluster/support/lab.ts";
import { allActive, status } from "../cluster/support/model.ts";

const IDLE = "trap exit TERM; sleep 86400 & wait";
/** Less than a Node stays Ready for once its container runtime has been removed. */
const TIMEOUT_S = 15;

const nodeNamed = async (name: string) => (await list("nodes", `--field-selector=metadata.name=${name}`))[0];

/** The Deployment's pod, once it runs anywhere but on this Node. */
const runningMover = (notOn?: string) =>
  eventually(async () => {
    const pods = await list("pods", "--selector=app=mover", "--field-selector=status.phase=Running");
    const pod = pods.find(({ spec, metadata }) => spec.nodeName !== notOn && !metadata.deletionTimestamp);
    expect(pod).toBeDefined();
    return pod;
  });

async function workerOn(node: string) {
  const { applications, machines } = await status();
  const workers = Object.entries(applications[WORKER].units);
  return workers.find(([, { machine }]) => machines[machine].hostname.toLowerCase() === node)[0];
}

export function describeRemoval() {
  describe("removing a worker", () => {
    beforeAll(async () => {
      await juju("config", CONTROL_PLANE, `drain-timeout=${TIMEOUT_S}s`);
      const labels = { app: "mover" };
      const container = { name: "mover", ...BUSYBOX, command: ["sh", "-c", IDLE] };
      const template = { metadata: { labels }, spec: { containers: [container] } };
      const spec = { selector: { matchLabels: labels }, template };
      await create({ apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "mover" }, spec });
      await labctl("settle");
    });

    afterAll(async () => {
      await kubectl("delete", "deployment/mover", "pdb/held", "pod/held", "--ignore-not-found", "--wait=false");
      await juju("config", CONTROL_PLANE, "--reset=drain-timeout");
      await allActive();
    });

    test("moves a Deployment's pod at once, and keeps to a budget until the deadline", async () => {
      const node = (await runningMover()).spec.nodeName;
      await runPod("held", node, IDLE);
      const spec = { minAvailable: 1, selector: { matchLabels: { app: "held" } } };
      await create({ apiVersion: "policy/v1", kind: "PodDisruptionBudget", metadata: { name: "held" }, spec });

      await juju("remove-unit", "--no-prompt", await workerOn(node));
      const cordoned = await vi.waitUntil(
        async () => [await nodeNamed(node)].find((each) => each?.spec.unschedulable),
        { timeout: 120_000, interval: 500 },
      );
      const deadline = Date.parse(cordoned.metadata.annotations["juju.is/vacating-since.v1"]) + TIMEOUT_S * 1000;
      await eventually(async () => expect(await nodeNamed(node)).toBeUndefined());
      expect(Date.now()).toBeGreaterThanOrEqual(deadline);
      // Had it gone only with the Node, its successor would be younger.
      expect(Date.parse((await runningMover(node)).metadata.creationTimestamp)).toBeLessThan(deadline);

      await labctl("settle");
      const log = await juju("debug-log", "--replay", "--no-tail", "--level=WARNING");
      expect(log).toMatch(/default\/held \(Cannot evict pod as it would violate the pod's disruption budget/);
    });

    test("by force, with its machine off, deletes its Node and moves its pod", async () => {
      const node = (await runningMover()).spec.nodeName;
      const [unit, before] = [await workerOn(node), await readyNodes()];
      await labctl("power-off", unit);
      await juju("remove-unit", "--force", "--no-wait", "--no-prompt", unit);

      await eventually(async () => expect(await nodeNamed(node)).toBeUndefined());
      await runningMover(node);
      expect(await readyNodes()).toEqual(before.filter((name) => name !== node));
    });
  });
}
