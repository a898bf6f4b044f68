import { expect, test } from "vitest";
import { loadBalancer } from "../../src/charms/kubeapi-load-balancer/charm.ts";
import { answerAsBackends, consumer, nginxEvents } from "./load-balancer.ts";
import { Stage } from "./stage.ts";

const DROP_IN = "/etc/systemd/system/nginx.service.d/always-restart.conf";
const isReload = (argv) => argv?.includes("daemon-reload");

async function serving() {
  const stage = new Stage();
  const lb = stage.unit(loadBalancer, "lb/0", { leader: true });
  answerAsBackends(lb);
  lb.relate(consumer("cp", "10.0.1.1", 6443));
  lb.relate({ endpoint: "certificates" });
  await lb.fire();
  await stage.certify(lb);
  const setHacluster = (data) => lb.relate({ endpoint: "ha", remoteUnits: { "hacluster/0": data } });
  return { lb, setHacluster, restartsBySystemd: () => !!lb.host.disk.read(DROP_IN)?.includes("Restart=always") };
}

test("systemd restarts nginx only while Pacemaker does not, so that Pacemaker sees it fail", async () => {
  const { lb, setHacluster, restartsBySystemd } = await serving();
  setHacluster({});
  await lb.fire();
  expect(restartsBySystemd()).toBe(true);

  setHacluster({ clustered: "yes" });
  const hook = await lb.fire();
  expect([restartsBySystemd(), hook.commands.some(isReload), nginxEvents(hook)]).toEqual([false, true, []]);
  expect(await lb.fire()).toMatchObject({ writes: [], commands: [] });

  lb.unrelate("ha");
  expect([(await lb.fire()).commands.some(isReload), restartsBySystemd()]).toEqual([true, true]);
});

test("systemd hears of the change though the hook that made it was killed", async () => {
  const [rehearsal, { lb, setHacluster, restartsBySystemd }] = [await serving(), await serving()];
  for (const set of [rehearsal.setHacluster, setHacluster]) set({ clustered: "yes" });
  const { effects } = await rehearsal.lb.fire();

  lb.host.killAt(effects.findIndex(({ argv }) => isReload(argv)) + 1);
  await expect(lb.fire()).rejects.toThrow();
  expect(restartsBySystemd()).toBe(false);
  expect((await lb.fire()).commands.some(isReload)).toBe(true);
});
