import { easyrsa } from "charmed-kubernetes-ts/partners";
import { TestModel } from "charmed-kubernetes-ts/testing";
import { expect, test } from "vitest";
import { notes } from "./charm.ts";

const SETTINGS = "/opt/charm-programs/notes/settings.json";
const UNITS = ["notes/0", "notes/1"];

async function deploy() {
  const model = new TestModel({
    setUp: (host) => host.onRequest(() => (host.systemd.isActive("notes") ? { status: 200, body: "" } : undefined)),
  });
  model.deploy(notes, { units: 2 });
  model.deploy(easyrsa);
  model.integrate("notes", "easyrsa");
  await model.settle();
  return model;
}

const tokensIn = (model: TestModel) =>
  UNITS.map((unit) => JSON.parse(model.host(unit).disk.read(SETTINGS) ?? "").token);

test("serves as a user of its own, who alone can read its key and its notes", async () => {
  const model = await deploy();
  const { disk } = model.host("notes/1");
  expect(model.view.unit("notes/1").status.message).toMatch(/^Serving https:.*:8443$/);
  expect(disk.read("/etc/systemd/system/notes.service")).toContain("User=notes");
  expect([disk.stat(SETTINGS), disk.stat("/var/lib/notes")]).toMatchObject([
    { uid: 999, mode: 0o600 },
    { uid: 999, mode: 0o700 },
  ]);
});

test("every unit gets the next token once a month has passed, and not before", async () => {
  const model = await deploy();
  const [first] = tokensIn(model);
  async function after(days: number) {
    model.clock.advance(days * 86_400_000);
    model.updateStatus();
    await model.settle();
    return tokensIn(model);
  }
  expect(await after(29)).toEqual([first, first]);
  const [one, other] = await after(2);
  expect([one === first, one === other]).toEqual([false, true]);
});
