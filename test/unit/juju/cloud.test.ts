import { expect, test } from "vitest";
import { active, defineCharm } from "../../../src/juju/index.ts";
import { Harness, on, TestModel } from "../../../src/testing/index.ts";

const charmOf = (step) => defineCharm({ name: "app", summary: "", description: "", steps: [step] });

test("a charm is blocked until it is trusted, and the credential reaches no status", async () => {
  const model = new TestModel();
  model.deploy(
    charmOf(async ({ model, report }) => {
      const { identityEndpoint, credential } = await model.cloud();
      report(active(`${identityEndpoint} ${credential.attributes.password}`));
    }),
  );
  async function statusWith(cloud) {
    model.trust("app", cloud);
    await model.settle();
    return model.view.unit("app/0").status.message;
  }
  const credential = { authType: "userpass", attributes: { password: "a password of some length" } };
  expect(await statusWith(undefined)).toBe("Needs the cloud's credential: juju trust app");
  expect(await statusWith({ type: "openstack", name: "a", identityEndpoint: "keystone", credential })).toBe(
    "keystone [redacted]",
  );
  expect(await statusWith(undefined)).toMatch(/juju trust app$/);
});

test("the harness tells of a reboot, and keeps what the hook wrote", async () => {
  const harness = new Harness(
    charmOf(async ({ event, model }) => {
      model.unit.state.update({ last: event.name });
      if (event.name === "install") await model.unit.reboot();
    }),
  );
  expect(await harness.run(on.install())).toMatchObject({ reboots: true, state: { unitState: { last: "install" } } });
  expect((await harness.run(on.start())).reboots).toBe(false);
});
