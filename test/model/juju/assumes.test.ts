import { expect, test } from "vitest";
import { alone, charm, Scripted } from "./support.ts";

const assuming = (...assumes) => charm("app", { assumes });

test.each([
  ["3.6.11", "juju >= 3.6.11"],
  ["3.6.100", "juju >= 3.6.11"],
  ["4.0.0", "juju>=3.6"],
  ["3.6.8", "juju < 4"],
  ["3.6.8", "juju"],
])("Juju %s deploys a charm that assumes %s", (version, assumption) => {
  expect(new Scripted({ version }).deploy(assuming(assumption))).toBe("app");
});

test.each([
  ["3.6.9", "juju >= 3.6.11", "(version >= 3.6.11) but model currently supports version 3.6.9"],
  ["4.0.0", "juju < 4", "(version < 4)"],
  ["3.6.11", "k8s-api", 'requires feature "k8s-api"'],
  ["3.6.11", "juju > 3", "cannot parse"],
])("Juju %s neither deploys nor refreshes to one that assumes %s", async (version, assumption, reason) => {
  expect(() => new Scripted({ version }).deploy(assuming(assumption))).toThrow(reason);
  const juju = await alone(assuming(), { version });
  expect(() => juju.refresh("app", assuming(assumption))).toThrow(reason);
});
