import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { readBundle } from "../../../lab/src/client/bundle-file.ts";
import { fileWith } from "./support.ts";

test.each(["core", "ha"])("the lab takes bundles/%s.yaml", (name) => {
  const { applications } = readBundle(fileURLToPath(new URL(`../../../bundles/${name}.yaml`, import.meta.url)));
  expect(applications.etcd.charm).toBe("../dist/etcd.charm");
});

test("included files are relative to the bundle", () => {
  const options = "{a: 'include-file://text', b: 'include-base64://text', c: 1}";
  const bundle = readBundle(fileWith(`applications: {app: {charm: x, options: ${options}}}`, { text: "hi" }));
  expect(bundle.applications.app.options).toEqual({ a: "hi", b: "aGk=", c: 1 });
});

test.each([
  ["applications: {a: {charm: x, bindings: {}}}", "applications.a.bindings: the lab does not support this"],
  ["applications: {a: {num_units: 1}}", "applications.a.charm"],
  ["applications: {a: {charm: x, num_units: 1, to: ['lxd:0']}}", 'a is placed on "lxd:0"'],
  ["applications: {a: {charm: x, to: [new]}}", "too many units"],
  ["applications: {a: {charm: x}}\nrelations: [[a, 'b:db']]", 'the relation with "b:db"'],
  ["applications: {a: {charm: x, num_units: 1, to: [b/1]}, b: {charm: x, num_units: 1}}", 'a is placed on "b/1"'],
  [
    "applications: {a: {charm: x, num_units: 1, to: [b]}, b: {charm: x, num_units: 1, to: [a/0]}}",
    "cycle in placement",
  ],
  ["machines: {0: {}}\napplications: {a: {charm: x}}", 'machine "0" is not referred to'],
  ["applications: {a: {charm: x, storage: {data: 'ebs,1G'}}}", 'pool "ebs" not found'],
  ["applications: [", "cannot read"],
])("%j is refused", (text, reason) => {
  expect(() => readBundle(fileWith(text))).toThrow(reason);
});
