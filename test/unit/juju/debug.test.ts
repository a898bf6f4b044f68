import { expect, test } from "vitest";
import { debugAction } from "../../../src/juju/debug.ts";
import { blocked, endpoint } from "../../../src/juju/index.ts";
import { FakeHost, Harness, on } from "../../../src/testing/index.ts";
import { addArchiveTools, contentsOf } from "../../support/world/archives.ts";
import { charmWith } from "./probe.ts";

test("debug packs what it can get, for the user who fetches it, and no credential", async () => {
  const host = addArchiveTools(new FakeHost());
  const key = host.generateKey("ecdsa-p256");
  host.disk.makeDirectory("/home/ubuntu");
  host.disk.chown("/home/ubuntu", 1000, 1000);
  host.disk.write("/etc/app.yml", `port: 1\ncluster-token: 'HIDDEN'\n${key}data: ${btoa(key)}\n`);
  host.onCommand("tail", () => `${key.slice(30)}began\nAuthorization: Bearer HIDDEN\n{\\"password\\":\\"HIDDEN\\"}`);
  host.onCommand("journalctl", ([match]) => `journal of ${match}`);
  const debug = debugAction({
    services: ["app.service"],
    files: ["/etc/app.yml", "/etc/absent"],
    facts: { members: () => ["a"], health: () => Promise.reject(blocked("No certificates")) },
  });
  const charm = charmWith({ requires: { db: endpoint({ interface: "db" }) }, actions: { debug } });
  const relations = [{ endpoint: "db", remoteUnits: { "db/0": { login: "HIDDEN" } } }];
  const { results } = await new Harness(charm, { host }).run(on.action("debug"), { relations });

  const path = "/home/ubuntu/debug-20260101000000.tar.gz";
  expect(results).toEqual({ path, command: `juju scp app/0:${path} .`, message: expect.any(String) });
  expect(host.disk.stat(path)).toMatchObject({ mode: 0o600, uid: 1000 });
  const contents = contentsOf(host.disk.read(path));
  const read = (name) => contents[`debug-20260101000000/${name}`];
  expect(read("files/etc/app.yml")).toBe("port: 1\ncluster-token: '[redacted]'\n[redacted]\ndata: [redacted]\n");
  expect(read("files/etc/absent")).toBe("No such file\n");
  expect(read("unit-log.txt")).toMatch(/^\[redacted\]\nbegan\n/);
  expect(read("app.service-journal.txt")).toBe("journal of _SYSTEMD_UNIT=app.service");
  expect([JSON.parse(read("members.json")), read("health.txt")]).toEqual([["a"], "No certificates\n"]);
  expect(JSON.parse(read("unit.json")).relations[0].keys["db/0"]).toContain("login");
  expect(Object.values(contents).join()).not.toContain("HIDDEN");
});
