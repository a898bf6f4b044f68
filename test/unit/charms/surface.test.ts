import { describe, expect, test } from "vitest";
import { CHARMS } from "../../../src/partners/cluster.ts";
import surface from "./python-surface.json" with { type: "json" };

/** Operators run the release branches, whose default is a release. A worker follows its control plane. */
surface["kubernetes-control-plane"].config.channel.default = "1.35/stable";
surface["kubernetes-worker"].config.channel.default = "";

/** Unset keeps a controller that is there, and deploys none. */
delete surface["kubernetes-worker"].config.ingress.default;

/** Juju reads `revision=1042` as a number, which the Python charm refuses. */
surface.etcd.actions.compact.params.revision.type = ["string", "integer"];

/** Theirs have a SHA-1 sum, or are for amd64 alone. */
for (const { actions } of Object.values(surface))
  for (const name of ["config", "release"]) delete actions["cis-benchmark"]?.params[name].default;

describe.each(Object.values(CHARMS).map(({ description }) => description))("$metadata.name", (description) => {
  const { metadata, config, actions } = description;
  const python = surface[metadata.name];

  test("has each option of the Python charm, with its type and default", () => {
    expect(config.options).toMatchObject(python.config);
  });

  test("has each action, with its parameters, and requires no more of them", () => {
    const ours = Object.entries(actions).map(([name, action]) => [name, { params: {}, required: [], ...action }]);
    expect(Object.fromEntries(ours)).toMatchObject(python.actions);
  });

  test("has each endpoint, resource and storage", () => {
    const { provides, requires, peers, resources, storage } = python;
    expect({ provides: {}, requires: {}, peers: {}, ...metadata }).toMatchObject({ provides, requires, peers });
    expect(Object.keys(metadata.resources ?? {})).toEqual(expect.arrayContaining(resources));
    expect(Object.keys(metadata.storage ?? {})).toEqual(storage);
  });
});
