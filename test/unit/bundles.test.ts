import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";

const FOLDER = new URL("../../bundles/", import.meta.url);

describe.each(readdirSync(FOLDER))("bundles/%s", (file) => {
  const { applications, relations, machines } = parse(readFileSync(new URL(file, FOLDER), "utf8"));

  test("opens a cloud's firewall to the API's front and the workers, and to nothing else", () => {
    const front = applications["kubeapi-load-balancer"] ? "kubeapi-load-balancer" : "kubernetes-control-plane";
    expect(Object.keys(applications).filter((name) => applications[name].expose)).toEqual([front, "kubernetes-worker"]);
  });

  test("keeps the pod network's keys in an etcd of their own, on the control planes unless those have the other", () => {
    const clientsOf = (app) => relations.filter(([, provider]) => provider === `${app}:db`).map(([client]) => client);
    expect([clientsOf("etcd"), clientsOf("network-etcd")]).toEqual([
      ["kubernetes-control-plane:etcd"],
      ["etcd:pod-network", "calico:etcd"],
    ]);
    const { num_units, to: [machine] = [] } = applications["kubernetes-control-plane"];
    const isTaken = applications.etcd.to?.includes(machine);
    const to = isTaken ? applications["kubernetes-worker"].to : ["kubernetes-control-plane"];
    expect(applications["network-etcd"]).toMatchObject({ num_units, to });
  });

  test("asks for a machine that can carry etcd", () => {
    const { constraints = machines[applications.etcd.to[0]].constraints } = applications.etcd;
    const { cores, mem, "root-disk": disk } = Object.fromEntries(constraints.split(" ").map((each) => each.split("=")));
    expect([Number(cores) >= 2, mem, Number.parseInt(disk, 10) >= 16]).toEqual([true, "8G", true]);
  });
});
