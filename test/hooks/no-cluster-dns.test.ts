import { beforeAll, describe, expect, test } from "vitest";
import { Stage } from "./stage.ts";

/** Without any one of these, the library that vsphere-cloud-provider pins discards the whole relation. */
const REQUIRED = [
  ...["api-endpoints", "cluster-tag", "creds", "default-cni", "domain", "enable-kube-dns"],
  ...["has-xcp", "port", "registry-location", "sdn-ip"],
];

describe("with no cluster DNS", () => {
  const asking = (kubelet_user) => ({ kubelet_user, auth_group: "system:nodes" });
  let cp;
  const bagOf = (app) => cp.state.relations.find(({ remoteApp }) => remoteApp === app).localUnitData;

  beforeAll(async () => {
    cp = await new Stage().controlPlane();
    const related = {
      vsphere: { "vsphere/0": {}, "vsphere/1": asking("vsphere/1") },
      w: { "w/0": asking("system:node:n0") },
      new: { "new/0": {} },
    };
    for (const [remoteApp, remoteUnits] of Object.entries(related))
      cp.state.relations.push({ endpoint: "kube-control", remoteApp, remoteUnits });
    await cp.configure({ "dns-provider": "none" });
  });

  test("a cloud provider gets every key that its library insists on", () => {
    expect(REQUIRED.filter((key) => !bagOf("vsphere")[key])).toEqual([]);
    expect(bagOf("vsphere")["enable-kube-dns"]).toBe("False");
  });

  test("whatever may be a worker gets no address, which its kubelet would give to pods", () => {
    for (const app of ["w", "new"]) {
      expect(bagOf(app)["enable-kube-dns"]).toBe("False");
      expect(bagOf(app)).not.toHaveProperty("sdn-ip");
    }
  });
});
