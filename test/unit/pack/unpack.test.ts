import { readdirSync, readFileSync, readlinkSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { TextReader, Uint8ArrayWriter, ZipWriter } from "@zip.js/zip.js";
import { describe, expect, test } from "vitest";
import { readCharm, unpackCharm } from "../../../src/pack/index.ts";
import { useFolders } from "./support.ts";

const folderWith = useFolders();

const link = (target: string) => [target, 0o120777];

async function archiveOf(files, alter = (bytes: Buffer) => bytes) {
  const zip = new ZipWriter(new Uint8ArrayWriter(), { level: 0, useWebWorkers: false });
  for (const [name, file] of Object.entries({ "metadata.yaml": "name: a", ...files })) {
    const [content, unixMode = 0o644] = [file].flat();
    if (content !== undefined) await zip.add(name, new TextReader(content), { unixMode });
  }
  const path = join(await folderWith(), "a.charm");
  writeFileSync(path, alter(Buffer.from(await zip.close())));
  return path;
}

describe("unpackCharm", () => {
  test("keeps modes and inner links, but not setuid", async () => {
    const folder = join(await folderWith(), "new/charm");
    await unpackCharm(
      await archiveOf({ "src/charm.py": ["code", 0o4775], key: ["", 0o600], "hooks/install": link("../src/charm.py") }),
      folder,
    );
    expect(statSync(join(folder, "src/charm.py")).mode & 0o7777).toBe(0o775);
    expect(statSync(join(folder, "key")).mode & 0o7777).toBe(0o600);
    expect(readlinkSync(join(folder, "hooks/install"))).toBe("../src/charm.py");
    expect(readFileSync(join(folder, "hooks/install"), "utf8")).toBe("code");
  });

  const damage = (bytes: Buffer) => Buffer.from(bytes.toString("latin1").replace("precious", "pernious"), "latin1");

  test.each([
    ["a path that climbs out", { "a/../../x": "" }, /a\/\.\.\/\.\.\/x leads out/],
    ["an absolute link", { a: link("/nowhere") }, /link a leads out/],
    ["a link that climbs out", { "a/b": link("../..") }, /link a\/b leads out/],
    ["links that climb out together", { "a/b": link(".."), c: link("a/b/..") }, /link c leads out/],
    ["a file beneath a link", { a: link("b"), "a/c": "" }, /EEXIST/],
    ["no metadata", { "metadata.yaml": undefined }, /it has no metadata\.yaml/],
    ["broken YAML", { "config.yaml": "options: [" }, /config\.yaml: .*line 1/],
    ["an unknown option type", { "config.yaml": "options: {a: {type: list}}" }, /config\.yaml, at options\.a\.type/],
    ["a damaged file", { a: "precious" }, /CRC|signature/i, damage],
    ["its end missing", {}, /Cannot read the charm .*a\.charm/, (bytes) => bytes.subarray(0, 60)],
  ])("refuses an archive with %s, and leaves nothing", async (_, files, message, alter = undefined) => {
    const parent = await folderWith();
    await expect(unpackCharm(await archiveOf(files, alter), join(parent, "charm"))).rejects.toThrow(message);
    expect(readdirSync(parent)).toEqual([]);
  });

  test("refuses a folder that is in use", async () => {
    const folder = await folderWith({ mine: "" });
    await expect(unpackCharm(await archiveOf({}), folder)).rejects.toThrow("is not empty");
    expect(readdirSync(folder)).toEqual(["mine"]);
  });
});

describe("readCharm", () => {
  test("names a file that is missing", async () => {
    await expect(readCharm(join(await folderWith(), "b.charm"))).rejects.toThrow(/b\.charm: ENOENT/);
  });

  test("needs only metadata", async () => {
    expect(await readCharm(await archiveOf({}))).toEqual({
      metadata: { name: "a", summary: "", description: "" },
      config: { options: {} },
      actions: {},
    });
  });

  test("takes the shorthands of hand-written charms", async () => {
    const archive = await archiveOf({
      "metadata.yaml": `
        name: a
        maintainers: [someone]
        subordinate: yes
        assumes: [juju >= 3.1, { any-of: [k8s-api] }]
        provides:
        requires: { db: mysql, host: { interface: juju-info, scope: container, limit: null, optional: true } }
        resources: { tool: { filename: tool.tgz }, image: { type: oci-image } }
        storage: { data: { type: block, multiple: { range: 2 } } }`,
      "config.yaml": `
        options:
          on: { type: boolean, default: off }
          unset: { default: null }
          since: { type: string, default: 2024-01-31 }
          at: { type: string, default: 12:30 }`,
      "actions.yaml": `
        bare:
        mixed:
          params: { any: { description: Untyped }, names: { type: array }, count: { type: integer, minimum: 1 } }
          additionalProperties: false`,
    });
    expect(await readCharm(archive)).toEqual({
      metadata: {
        name: "a",
        summary: "",
        description: "",
        subordinate: true,
        assumes: ["juju >= 3.1"],
        provides: {},
        requires: { db: { interface: "mysql" }, host: { interface: "juju-info", scope: "container", optional: true } },
        resources: { tool: { type: "file", filename: "tool.tgz", description: "" } },
        storage: { data: { type: "block", multiple: { range: "2" } } },
      },
      config: {
        options: {
          on: { type: "boolean", default: false, description: "" },
          unset: { type: "string", description: "" },
          since: { type: "string", default: "2024-01-31", description: "" },
          at: { type: "string", default: "12:30", description: "" },
        },
      },
      actions: {
        bare: { description: "" },
        mixed: {
          description: "",
          params: { names: { type: "array", description: "" }, count: { type: "integer", description: "" } },
          additionalProperties: true,
        },
      },
    });
  });
});
