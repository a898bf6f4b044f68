import { expect, test } from "vitest";
import { ensureDirectory, ensureUser } from "../../../src/index.ts";
import { FakeHost } from "../../../src/testing/index.ts";

test("a user and a directory are made once, and a directory's mode and owner are mended", async () => {
  const host = new FakeHost();
  async function converge() {
    await ensureUser(host, "shop");
    ensureDirectory(host.files, { path: "/var/lib/shop", mode: 0o750, owner: "shop:shop" });
    return host.takeActivity();
  }
  await converge();
  expect(await converge()).toMatchObject({ writes: [], commands: [] });

  host.disk.write("/var/lib/shop/data", "kept");
  host.disk.chmod("/var/lib/shop", 0o777);
  host.disk.chown("/var/lib/shop", 0, 0);
  await converge();
  expect(host.disk.stat("/var/lib/shop")).toMatchObject({ kind: "directory", mode: 0o750, uid: 999, gid: 999 });
  expect(host.disk.read("/var/lib/shop/data")).toBe("kept");
});

test("what stands in the way is named, and left alone", async () => {
  const host = new FakeHost();
  host.disk.write("/srv/shop", "theirs");
  const make = (path, owner) => () => ensureDirectory(host.files, { path, mode: 0o700, owner });
  expect(make("/srv/shop")).toThrow("a file is in its place");
  expect(make("/srv/other", "nobody-here")).toThrow('no user named "nobody-here"');
  await expect(ensureUser(host, "--uid=0")).rejects.toThrow("invalid user name");
  expect(host.takeActivity().writes).toEqual([]);
});
