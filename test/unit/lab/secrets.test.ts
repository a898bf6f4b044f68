import { expect, test } from "vitest";
import { labModel } from "./model.ts";
import { fileWith } from "./support.ts";

const only = (document) => Object.values(document)[0];

test("a secret takes its content from words and files, and shows it only when asked", async () => {
  const { juju, json } = await labModel();
  const words = `plain=a=b coded#base64=aGk= filed#file=${fileWith("line\n")} --file ${fileWith("port: 80")}`;
  const uri = await juju(`add-secret login ${words} --info Mine`);
  expect(uri).toMatch(/^secret:[0-9a-v]{20}$/);
  const time = expect.stringMatching(/^\d{4}-\d\d-\d\dT[\d:]{8}Z$/);
  const summary = { revision: 1, owner: "<model>", name: "login", description: "Mine", created: time, updated: time };
  expect(await json("secrets")).toEqual({ [uri.slice(7)]: summary });
  expect(await json(`show-secret ${uri}`)).toEqual({ [uri.slice(7)]: summary });
  expect(only(await json("show-secret login --reveal")).content).toEqual({
    Data: { plain: "a=b", coded: "hi", filed: "line\n", port: "80" },
  });
  expect(await juju("show-secret login --reveal")).toContain("  content:\n    plain: a=b\n");
  expect(await juju("secrets")).toMatch(
    /^ID +Name +Owner +Rotation +Revision +Last updated\n\w{20} +login +<model> +never +1 /,
  );
});

test("a secret is updated, renamed, granted, revoked and removed", async () => {
  const { juju, json, pack } = await labModel();
  for (const name of ["one", "two"]) await juju(`deploy ${await pack(name)}`);
  await juju("add-secret login key=first");
  await juju("update-secret login key=second --name account");
  await juju("grant-secret account one,two");
  await juju("revoke-secret account one");
  expect(only(await json("show-secret account --revisions"))).toMatchObject({
    revisions: [{ revision: 1, backend: "internal" }, { revision: 2 }],
    access: [{ target: "application-two", scope: expect.stringMatching(/^model-[0-9a-f-]{36}$/), role: "view" }],
  });
  expect(only(await json("show-secret account --reveal --revision 1")).content.Data).toEqual({ key: "first" });

  await juju("remove-secret account --revision 1");
  await expect(juju("show-secret account --reveal --revision 1")).rejects.toThrow(/secret revision \w+\/1 not found/);
  await juju("remove-secret account");
  await expect(juju("show-secret account")).rejects.toThrow('secret "account" not found');
});

test("a charm's secret is listed with its label, and is not the operator's to change", async () => {
  const { juju, json, pack } = await labModel(
    ({ name, call }) => name === "start" && call("secret-add", ["--label=own", "key=1"]).code,
  );
  await juju(`deploy ${await pack("app")}`);
  await juju("add-secret login key=1");
  const [[id, secret], ...others] = Object.entries(await json("secrets --owner application-app"));
  expect([secret, others]).toMatchObject([{ owner: "app", label: "own" }, []]);
  await expect(juju(`remove-secret ${id}`)).rejects.toThrow("permission denied");
});

test("a word that is no pair is refused without being repeated", async () => {
  const { juju } = await labModel();
  await expect(juju("add-secret login key=1 hunter2")).rejects.toThrow(
    /^ERROR key value 2 not valid: expected key=value$/,
  );
});
