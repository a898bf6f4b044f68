import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";

const SOURCE = fileURLToPath(new URL("../../../src", import.meta.url));
const HOMES = [...readdirSync(join(SOURCE, "charms")).map((charm) => `charms/${charm}`), "kubernetes"];

/** A folder counts as one part, and so does each file beside the folders. */
const partOf = (path) => path.split("/")[0];

/** For each part, the others that it imports, be it only a type. */
function importsIn(home) {
  const imports = new Map();
  for (const file of readdirSync(join(SOURCE, home), { recursive: true, encoding: "utf8" })) {
    if (!file.endsWith(".ts")) continue;
    const paths = readFileSync(join(SOURCE, home, file), "utf8").match(/(?<=(from |import\()")\.[^"]+/g) ?? [];
    const parts = paths.map((path) => partOf(join(dirname(file), path))).filter((part) => part !== partOf(file));
    imports.set(partOf(file), new Set([...(imports.get(partOf(file)) ?? []), ...parts]));
  }
  return imports;
}

function findCircle(imports) {
  const cleared = new Set();
  function visit(part, trail) {
    if (trail.includes(part)) return [...trail.slice(trail.indexOf(part)), part].join(" > ");
    if (cleared.has(part)) return undefined;
    cleared.add(part);
    return [...(imports.get(part) ?? [])].map((next) => visit(next, [...trail, part])).find(Boolean);
  }
  return [...imports.keys()].map((part) => visit(part, [])).find(Boolean);
}

test.each(HOMES)("the folders of %s have an order, with no import against it", (home) => {
  const imports = importsIn(home);
  expect(imports.size).toBeGreaterThan(3);
  expect(findCircle(imports)).toBeUndefined();
});

test("an import against the order is shown with its circle", () => {
  const imports = importsIn("charms/kubernetes-control-plane");
  imports.get("cluster").add("api-server");
  expect(findCircle(imports)).toContain("cluster > api-server");
});
