import { createHash } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { execa } from "execa";
import * as tar from "tar";
import { expect, onTestFinished, test, vi } from "vitest";
import { writeCharmcraftFolder } from "../../../src/pack/charmcraft.ts";
import { compileCharm } from "../../../src/pack/compile.ts";
import { pinnedRuntime } from "../../../src/pack/index.ts";
import { layout } from "../../../src/pack/layout.ts";
import { greeter, useFolders } from "./support.ts";

const folderWith = useFolders();

const NAME = "node-v1.2.3-linux-arm64";
const RELEASE = { [`${NAME}/bin/node`]: "the binary", [`${NAME}/LICENSE`]: "the licence" };
const TAMPERED = { ...RELEASE, [`${NAME}/bin/node`]: "another binary" };

async function tarball(files): Promise<Buffer> {
  return tar.create({ gzip: true, cwd: await folderWith(files) }, [NAME]).concat();
}

/** Serves `body`, or else 404, and is the mirror until the test ends. Returns the paths asked for. */
async function mirror(body?: Buffer) {
  const requests: string[] = [];
  const server = createServer((request, response) => {
    requests.push(request.url);
    response.writeHead(body ? 200 : 404).end(body);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  vi.stubEnv("NODEJS_ORG_MIRROR", `http://127.0.0.1:${server.address().port}`);
  vi.stubEnv("no_proxy", "127.0.0.1");
  onTestFinished(() => {
    vi.unstubAllEnvs();
    server.close();
  });
  return requests;
}

/** The real script, beside a pin for a tiny release. */
async function runScript(cache: string, arch = "arm64") {
  const sum = (content: string) => createHash("sha256").update(content).digest("hex");
  const folder = await folderWith({
    "pinned-node.sh": readFileSync(layout.pinnedNodeScript, "utf8"),
    "pinned-node.sha256": Object.entries({ "node-v1.2.3-linux-x64/bin/node": "", ...RELEASE })
      .map(([path, content]) => `${sum(content)}  ${path}\n`)
      .join(""),
  });
  return execa(join(folder, "pinned-node.sh"), [arch, cache]);
}

test("downloads once", async () => {
  const requests = await mirror(await tarball(RELEASE));
  const cache = await folderWith();
  await runScript(cache);
  const { stdout } = await runScript(cache);
  expect(readFileSync(join(stdout, "bin/node"), "utf8")).toBe("the binary");
  expect(requests).toEqual([`/v1.2.3/${NAME}.tar.gz`]);
  expect(readdirSync(cache)).toEqual([NAME]);
});

test("downloads nothing if it was given the Node", async () => {
  const requests = await mirror();
  const cache = await folderWith(RELEASE);
  expect((await runScript(cache)).stdout).toBe(join(cache, NAME));
  expect(requests).toEqual([]);
});

test.each([
  ["has another sum", () => tarball(TAMPERED), "does not match the pinned checksums"],
  ["is cut short", async () => (await tarball(RELEASE)).subarray(0, 50), "is not a whole archive"],
  ["is not found", async () => undefined, `To build offline, unpack ${NAME}.tar.gz in`],
])("keeps nothing of a download that %s", async (_, body, message) => {
  await mirror(await body());
  const cache = await folderWith();
  await expect(runScript(cache)).rejects.toThrow(message);
  expect(readdirSync(cache)).toEqual([]);
});

test("refuses a given Node with another sum, and leaves it be", async () => {
  await mirror();
  const cache = await folderWith(TAMPERED);
  await expect(runScript(cache)).rejects.toThrow("does not hold the pinned bin/node");
  expect(readFileSync(join(cache, NAME, "bin/node"), "utf8")).toBe("another binary");
});

test("refuses an architecture with no pin", async () => {
  await mirror();
  await expect(runScript(await folderWith(), "s390x")).rejects.toThrow("No Node is pinned for s390x");
});

test.each([
  ["amd64", "x64"],
  ["arm64", "arm64"],
])("the project pins a Node 24 for %s", async (arch, nodeArch) => {
  const requests = await mirror();
  await expect(pinnedRuntime(arch, await folderWith())).rejects.toThrow("Cannot download Node");
  expect(requests).toEqual([expect.stringMatching(`^/(v24\\.\\d+\\.\\d+)/node-\\1-linux-${nodeArch}\\.tar\\.gz$`)]);
});

test("a charm's folder gets the project's pinned Node, loses stale files and keeps the user's", async () => {
  const [given] = /node-v\S+/.exec(readFileSync(layout.pinnedNodeSums, "utf8"));
  const folder = await folderWith({ "charm/lib/stale.cjs": "", "packed.charm": "" });
  await writeCharmcraftFolder(await compileCharm(greeter), folder, await folderWith({ [given]: "the binary" }));

  expect(readFileSync(join(folder, ".cache", given), "utf8")).toBe("the binary");
  expect(readdirSync(join(folder, "charm/lib"))).toEqual(["charm.cjs", "greeting-service.cjs", "launcher.cjs"]);
  expect(readdirSync(folder)).toEqual([
    ".cache",
    "actions.yaml",
    "charm",
    "charmcraft.yaml",
    "config.yaml",
    "metadata.yaml",
    "packed.charm",
    "pinned-node.sh",
    "pinned-node.sha256",
  ]);
});
