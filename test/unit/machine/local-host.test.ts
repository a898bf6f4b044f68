import { once } from "node:events";
import * as fs from "node:fs";
import { createServer } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { UnreachableError } from "../../../src/machine/host.ts";
import { localHost } from "../../../src/machine/local-host.ts";
import { newAuthority } from "../pki/support.ts";

const { files, run, request } = localHost;

function folder() {
  const path = fs.mkdtempSync(join(tmpdir(), "local-host-"));
  onTestFinished(() => fs.rmSync(path, { recursive: true }));
  return (name = "") => join(path, name);
}

describe("files", () => {
  test("are replaced whole, with their mode, over a killed hook's draft", () => {
    const at = folder();
    files.write(at("a/key"), "old", 0o666);
    expect(files.stat(at("a/key"))).toMatchObject({ kind: "file", mode: 0o666, size: 3 });
    fs.linkSync(at("a/key"), at("reader"));
    fs.symlinkSync(at("reader"), at("a/.key.new"));
    files.write(at("a/key"), "new", 0o600);
    expect([files.read(at("a/key")), files.read(at("reader"))]).toEqual(["new", "old"]);
    expect([files.stat(at("a/key")).mode, files.list(at("a"))]).toEqual([0o600, ["key"]]);
  });

  test("are copied byte for byte, and a failed copy keeps the old one", () => {
    const at = folder();
    const bytes = localHost.randomBytes(2_500_000);
    fs.writeFileSync(at("source"), bytes);
    files.copy(at("source"), at("bin/copy"), 0o755);
    expect(() => files.copy(at("none"), at("bin/copy"), 0o755)).toThrow("ENOENT");
    expect(fs.readFileSync(at("bin/copy")).equals(bytes)).toBe(true);
  });

  test("that are missing read as absent, and a dangling link can be replaced, moved and removed", () => {
    const at = folder();
    files.link("first", at("a/link"));
    files.link("second", at("a/link"));
    files.rename(at("a"), at("b/c"));
    const link = at("b/c/link");
    expect([files.readLink(link), files.read(link), files.stat(link)]).toEqual(["second", undefined, undefined]);
    files.remove(link);
    files.remove(link);
    expect([files.list(at("b/c")), files.list(at("a")), files.readLink(at("b"))]).toEqual([[], [], undefined]);
  });
});

describe("a command", () => {
  test("gets its input, environment and arguments untouched", async () => {
    const script = 'cat; printf "%s\\n" "$1" "$NAME" >&2; exit 3';
    const result = await run("sh", ["-c", script, "sh", "$HOME *"], { input: "é\n", env: { NAME: "x" } });
    expect(result).toEqual({ code: 3, stdout: "é\n", stderr: "$HOME *\nx\n" });
  });

  test.each([
    ["reads no input", 0, "cat", []],
    ["ignores its input", 0, "true", [], { input: "x".repeat(1_000_000) }],
    ["does not exist", 127, "/nonexistent", []],
    ["has too long an argument", 127, "true", ["x".repeat(200_000)]],
    ["is killed", 128, "sh", ["-c", "kill -9 $$"]],
    ["overruns", 124, "tail", ["-f", "/dev/null"], { timeoutMs: 20 }],
    // The child ends once nobody reads what it writes.
    [
      "leaves a child holding its output",
      124,
      "sh",
      ["-c", "while echo; do sleep 0.05; done & wait"],
      { timeoutMs: 100 },
    ],
  ])("that %s gives %i", async (_, code, command, args, options = {}) => {
    expect((await run(command, args, options)).code).toBe(code);
  });
});

describe("a request", async () => {
  const authority = await newAuthority();
  const { ca } = authority;
  const pair = await authority.server("127.0.0.1");
  const tls = { ca, ...(await authority.client("me")) };

  async function serve(handler) {
    const server = createServer({ ...pair, ca, requestCert: true }, handler);
    const connections = [];
    server.on("secureConnection", (socket) => connections.push(socket));
    onTestFinished(() => server.close().closeAllConnections());
    await once(server.listen(0, "127.0.0.1"), "listening");
    return { server, connections, url: `https://127.0.0.1:${server.address().port}/path` };
  }

  const echo = async (incoming, response) => {
    const body = (await incoming.toArray()).join("");
    response.writeHead(418).end(`${incoming.socket.getPeerCertificate().subject.CN} ${incoming.method} ${body}`);
  };

  test("resolves whatever the status, over one connection, and over a new one after a restart", async () => {
    const { server, connections, url } = await serve(echo);
    const post = () => request({ method: "POST", url, body: "é", tls });
    const answer = { status: 418, body: "me POST é" };
    expect([await post(), await post(), connections.length]).toEqual([answer, answer, 1]);
    server.closeAllConnections();
    expect([await post(), connections.length]).toEqual([answer, 2]);
  });

  test("carries the body of a DELETE, and leaves the connection fit for the next", async () => {
    const { connections, url } = await serve(echo);
    const remove = () => request({ method: "DELETE", url, body: "é", tls });
    const answer = { status: 418, body: "me DELETE é" };
    expect([await remove(), await remove(), connections.length]).toEqual([answer, answer, 1]);
  });

  test("never borrows a connection that other credentials made", async () => {
    const { url } = await serve(echo);
    await request({ method: "GET", url, tls });
    for (const other of [{ ca }, { ...tls, ca: (await newAuthority()).ca }]) {
      await expect(request({ method: "GET", url, tls: other })).rejects.toThrow(UnreachableError);
    }
  });

  test("with a pin accepts that certificate alone, and only if it is trusted, whatever connection is open", async () => {
    const { url } = await serve(echo);
    const get = (pin, roots = ca) => request({ method: "GET", url, tls: { ...tls, ca: roots }, pin });
    expect([(await get()).status, (await get(pair.cert)).status]).toEqual([418, 418]);
    await expect(get(tls.cert)).rejects.toThrow(/its certificate has serial number \w+, and expires/);
    await expect(get(pair.cert, (await newAuthority()).ca)).rejects.toThrow(UnreachableError);
  });

  test.each([
    ["says nothing", () => {}, 50, "no answer in 50 ms"],
    ["stalls in the body", (_, response) => response.write("a"), 50, "no answer in 50 ms"],
    ["hangs up", ({ socket }) => socket.destroy(), undefined, "socket hang up"],
  ])("is unreachable if the server %s", async (_, handler, timeoutMs, reason) => {
    const { url } = await serve(handler);
    const expected = new UnreachableError(`${new URL(url).origin}: ${reason}`);
    await expect(request({ method: "GET", url, tls, timeoutMs })).rejects.toThrow(expected);
  });
});
