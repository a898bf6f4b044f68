import { beforeAll, beforeEach, describe, expect, test } from "vitest";
import { bearer } from "../../src/partners/bearer.ts";
import { SECRETS } from "../../src/partners/objects.ts";
import { readKubeconfig } from "../../src/partners/reading.ts";
import { on } from "../../src/testing/index.ts";
import { Stage } from "./stage.ts";

const HOUR = 60 * 60_000;
const SERVICES = "/api/v1/namespaces/shop/services";
const WEB = `${SERVICES}/web`;

let daemons;
let cp;
let admin;
beforeAll(async () => {
  const stage = new Stage();
  [daemons, cp] = [stage.daemons, await stage.controlPlane({ "seal-tokens": false })];
  admin = readKubeconfig(cp.host, "/root/.kube/config");
});

function call(method, path, body?, contentType = "application/json") {
  const request = bearer(admin, method, path, body);
  const response = daemons.network.send(cp.host, {
    ...request,
    headers: { ...request.headers, "content-type": contentType },
  });
  return { ...JSON.parse(response.body), status: response.status };
}

describe("the fake API server's resource versions", () => {
  const web = (port, metadata = {}) => ({ metadata: { name: "web", ...metadata }, spec: { port } });
  const WRITES = [
    ["an update", (object) => call("PUT", WEB, object)],
    ["a merge patch", (object) => call("PATCH", WEB, object, "application/merge-patch+json")],
    ["an apply", (object) => call("PATCH", WEB, object, "application/apply-patch+yaml")],
  ];
  let created;
  beforeEach(() => {
    call("DELETE", WEB);
    created = call("POST", SERVICES, web(80)).metadata;
  });

  test.each(WRITES)("%s takes the present version or none, and refuses an earlier one", (_name, write) => {
    const { resourceVersion, uid } = created;
    const first = write(web(81, { resourceVersion }));
    expect(first).toMatchObject({ status: 200, metadata: { uid }, spec: { port: 81 } });
    expect(Number(first.metadata.resourceVersion)).toBeGreaterThan(Number(resourceVersion));
    expect(write(web(82, { resourceVersion }))).toMatchObject({ status: 409, reason: "Conflict" });
    expect(call("GET", WEB)).toEqual(first);
    expect(write(web(83)).spec.port).toBe(83);
  });

  test.each(WRITES)("%s that changes nothing keeps the version", (_name, write) => {
    const latest = () => call("GET", SERVICES).metadata.resourceVersion;
    expect([write(web(80)).metadata, write(web(80, created)).metadata]).toEqual([created, created]);
    expect(latest()).toBe(created.resourceVersion);
  });

  test("a deletion is refused for an earlier version, and for an earlier object of the name", () => {
    const remove = (preconditions) => call("DELETE", WEB, { preconditions }).status;
    call("PUT", WEB, web(81));
    expect([remove({ resourceVersion: created.resourceVersion }), remove({ uid: created.uid })]).toEqual([409, 200]);
    const { resourceVersion } = call("POST", SERVICES, web(80)).metadata;
    expect([remove({ uid: created.uid }), remove({ resourceVersion }), remove({})]).toEqual([409, 200, 404]);
  });

  test("a test that changes a stored object counts as another writer", () => {
    daemons.objects.get(WEB).spec.port = 81;
    expect(call("PUT", WEB, web(82, created)).status).toBe(409);
    expect(call("GET", SERVICES).items).toMatchObject([{ metadata: { uid: created.uid }, spec: { port: 81 } }]);
  });
});

describe("the fake API server's tokens", () => {
  const whoIs = (token) => daemons.whoAmI(cp.host, { ...admin, token });

  test("a user's works until the moment that it expires, though its Secret is still there", async () => {
    const { results } = await cp.fire(on.action("user-create", { name: "dev1", lifetime: "8h" }));
    const { token } = readKubeconfig(cp.host, "/home/ubuntu/dev1-kubeconfig");
    const { clock } = cp.host;
    clock.advance(new Date(results.expires) - clock.now() - 1);
    expect(whoIs(token)).toBe("dev1");
    clock.advance(1);
    expect([whoIs(token), daemons.tokens.some(({ user }) => user === "dev1")]).toEqual([undefined, true]);
  });

  test("the bootstrap token, and one with no expiry, outlast any time", () => {
    cp.host.clock.advance(1000 * 24 * HOUR);
    const bootstrap = cp.host.disk.read("/root/cdk/auth-webhook/bootstrap-token");
    expect([whoIs(bootstrap), whoIs(admin.token)]).toEqual(["juju:charm:cp/0", "admin"]);
  });

  test.each([
    ["nothing wrong", SECRETS, {}, "dev2"],
    [
      "an expiry that cannot be read",
      SECRETS,
      { metadata: { annotations: { "juju.is/expires-at": "soon" } } },
      undefined,
    ],
    ["another type", SECRETS, { type: "Opaque" }, undefined],
    ["another namespace", "/api/v1/namespaces/shop/secrets", {}, undefined],
  ])("a Secret with %s", (name, collection, changes, user) => {
    const data = { uid: btoa("dev2"), username: btoa("dev2"), password: btoa(name), groups: "" };
    daemons.objects.set(`${collection}/by-hand`, { type: "juju.is/token-auth", metadata: {}, data, ...changes });
    expect(whoIs(name)).toBe(user);
  });
});
