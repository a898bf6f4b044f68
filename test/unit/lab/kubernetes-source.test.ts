import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { basename, join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { sha256 } from "../../../lab/src/supplies/cache.ts";
import { chooseSource, fromRelease, KUBERNETES_PROGRAMS } from "../../../lab/src/supplies/kubernetes.ts";
import { folderWith } from "./support.ts";

const programsIn = (folder) => Object.fromEntries(KUBERNETES_PROGRAMS.map((name) => [join(folder, name), ""]));

describe("choosing a source", () => {
  test("a named folder comes first, then conda-forge, then the release", () => {
    const PATH = folderWith({ micromamba: "" });
    const named = folderWith({ ...programsIn("."), ...programsIn("1.33") });
    expect(chooseSource("1.34", { PATH, LAB_KUBERNETES_DIR: named }).description).toBe(named);
    expect(chooseSource("1.33", { PATH, LAB_KUBERNETES_DIR: named }).description).toBe(join(named, "1.33"));
    expect(chooseSource("1.34", { PATH }).description).toBe("conda-forge");
    expect(chooseSource("1.34", { PATH: named }).description).toBe("the official release");
  });

  test("an incomplete folder, or a version that is no minor, is refused", () => {
    const LAB_KUBERNETES_DIR = folderWith({ kubectl: "" });
    expect(() => chooseSource("1.34", { LAB_KUBERNETES_DIR })).toThrow(/lacks kubelet, kube-proxy/);
    expect(() => chooseSource("1.34.3", {})).toThrow(/not a minor version/);
  });
});

describe("the official release", () => {
  /** Serves 1.34.3, in which each program's content is its name. */
  async function releases(corrupt = "") {
    const server = createServer(({ url }, response) => {
      const name = basename(url, ".sha256");
      if (url === "/stable-1.34.txt") response.end("v1.34.3\n");
      else if (!url.startsWith("/v1.34.3/bin/linux/")) response.writeHead(404).end();
      else if (url.endsWith(".sha256")) response.end(sha256(name));
      else response.end(name === corrupt ? "something else" : name);
    }).listen(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    await once(server, "listening");
    return `http://127.0.0.1:${server.address().port}`;
  }

  test("yields every program", async () => {
    const folder = await fromRelease("1.34", await releases()).fetch(folderWith());
    expect(KUBERNETES_PROGRAMS.map((name) => readFileSync(join(folder, name), "utf8"))).toEqual(KUBERNETES_PROGRAMS);
  });

  test("refuses a program that does not match its sum", async () => {
    const source = fromRelease("1.34", await releases("kubelet"));
    await expect(source.fetch(folderWith())).rejects.toThrow(/kubelet does not match/);
  });

  test("names the alternatives when it cannot be had", async () => {
    const source = fromRelease("1.99", await releases());
    await expect(source.fetch(folderWith())).rejects.toThrow(/HTTP 404.*LAB_KUBERNETES_DIR/);
  });
});
