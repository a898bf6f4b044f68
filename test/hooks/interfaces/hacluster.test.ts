import { expect, test } from "vitest";
import * as hacluster from "../../../src/interfaces/hacluster.ts";
import { probe } from "../../unit/juju/probe.ts";

const [VIP, NGINX] = ["res_app_d9411c8_vip", "res_nginx_nginx"];

const call = (use, relation) =>
  probe({ requires: { ha: hacluster.requirer } }, ({ relations }) => use(relations.ha), {
    relations: [{ endpoint: "ha", ...relation }],
  });

async function publish(resources, localUnitData = {}) {
  const all = { vips: [], dns: { names: [] }, services: ["nginx"], ...resources };
  return (await call((ha) => ha.publish(all), { localUnitData })).bag;
}

test("resources have the names that the Python charms gave them", async () => {
  const bag = await publish({ vips: ["10.0.0.100"] });
  expect(bag).toMatchObject({
    corosync_mcastport: "4440",
    json_resources: `{"${VIP}":"ocf:heartbeat:IPaddr2","${NGINX}":"systemd:nginx"}`,
    json_groups: `{"grp_app_vips":"${VIP}"}`,
    json_clones: `{"cl_${NGINX}":"${NGINX}"}`,
    json_systemd_services: '["nginx"]',
  });
  expect(JSON.parse(bag.json_resource_params)[VIP]).toBe(
    'params ip="10.0.0.100" meta migration-threshold="INFINITY" failure-timeout="5s" op monitor timeout="20s" interval="10s" depth="0"',
  );
});

test("IPv6 addresses stay apart", async () => {
  const bag = await publish({ vips: ["fd00::100", "fd00::101"], services: [] });
  const addresses = Object.values(JSON.parse(bag.json_resource_params)).map((params) => params.split(" ")[1]);
  expect(addresses).toEqual(['ipv6addr="fd00::100"', 'ipv6addr="fd00::101"']);
});

test("an address that is dropped stays marked for deletion until it comes back", async () => {
  let bag = {};
  const deletions = [];
  for (const vips of [["10.0.0.100"], [], [], ["10.0.0.100"]]) {
    bag = await publish({ vips }, bag);
    deletions.push(JSON.parse(bag.json_delete_resources));
  }
  expect(deletions).toEqual([[], [VIP], [VIP], []]);
});

test.each([
  [{ vips: ["10.0.0.100", "fd00::100"] }, [VIP, "res_app_None_ipv6addr_vip"]],
  [{ dns: { names: ["api.example.test"], address: "10.0.0.1" } }, ["res_app_public_hostname"]],
])("each address of %j may only be where the service runs", async (resources, names) => {
  const colocations = JSON.parse((await publish(resources)).json_colocations);
  expect(Object.values(colocations)).toEqual(names.map((name) => `inf: ${name} cl_${NGINX}`));
  // hacluster looks for a resource by searching the whole configuration for its name.
  for (const name of [...names, NGINX]) expect(Object.keys(colocations).join()).not.toContain(name);
});

test("Pacemaker is told not to stop a service that it finds running on every unit", async () => {
  expect(JSON.parse((await publish({})).json_resource_params)[NGINX]).toMatch(/^meta .*multiple-active="block".* op /);
});

test("the principal hears when the cluster has formed", async () => {
  const isClustered = async (data) => (await call((ha) => ha.isClustered(), { remoteUnits: { "ha/0": data } })).value;
  expect([await isClustered({}), await isClustered({ clustered: "yes" })]).toEqual([false, true]);
});
