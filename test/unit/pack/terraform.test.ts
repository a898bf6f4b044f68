// What the module does with this data is in test/interop/terraform.test.ts.
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { hcl } from "../../../src/pack/hcl.ts";
import { terraformFiles } from "../../../src/pack/terraform.ts";

function generate(web, relations = []) {
  const applications = {
    db: { charm: "../dist/etcd.charm", num_units: 2, to: [0] },
    guest: { charm: "guest", num_units: 1, to: ["db"] },
    web: { charm: "../dist/web.charm", num_units: 2, ...web },
  };
  const bundle = { "default-base": "ubuntu@24.04", machines: { 0: null }, applications, relations };
  return terraformFiles({ small: stringify(bundle) }, [])[0].content;
}

test("a charm of this project gets no name that Charmhub would answer to", () => {
  expect(generate({}).match(/\w*charm += .*/g)).toEqual([
    'own_charm = "etcd"',
    'charm  = "guest"',
    'own_charm = "web"',
  ]);
});

test("a unit is placed on a listed machine, or beside an application", () => {
  expect(generate({}).match(/(machines|beside) += [["].*/g)).toEqual(['machines  = ["0"]', 'beside = "db"']);
});

test.each([
  ["to", { to: ["lxd:0"] }],
  ["to", { to: ["db/1"] }],
  ["to", { to: ["0", "0"] }],
  ["to", { to: ["db", "0"] }],
  ["to", { to: ["guest"] }],
  ["num_units", { num_units: 0 }],
  ["trust", { trust: true }],
  ["options.key", { options: { key: "include-file://key.pem" } }],
])("what the module would leave out is refused: %s in %j", (key, web) => {
  expect(() => generate(web)).toThrow(`cannot express applications.web.${key} of bundles/small.yaml`);
});

test("a relation must name its endpoints", () => {
  expect(() => generate({}, [["web", "db:db"]])).toThrow(/relations\.0\.0 .*application:endpoint/);
});

test("text stays text", () => {
  expect(hcl(`"a"\\\n\t\${b} %{c} $5 é`)).toBe(String.raw`"\"a\"\\\n\u0009\u0024{b} \u0025{c} $5 é"`);
  expect(hcl({ for: 1, "a.b": [], gone: undefined })).toBe('{\n  "for" = 1\n  "a.b" = []\n}');
});
