import { beforeAll, describe, expect, test } from "vitest";
import { loadBalancer } from "../../src/charms/kubeapi-load-balancer/charm.ts";
import { on } from "../../src/testing/index.ts";
import { answerAsBackends, answerOn, CONFIG, consumer, ENDS_TLS, nginxEvents } from "./load-balancer.ts";
import { Stage } from "./stage.ts";

describe("a balancer", () => {
  const stage = new Stage();
  const lb = stage.unit(loadBalancer, "lb/0", { leader: true });
  answerAsBackends(lb);
  const config = () => lb.host.disk.read(CONFIG);
  const CHECK = `nginx -t -q -c ${CONFIG}.candidate`;
  beforeAll(() => lb.fire(on.install()));

  test("names the cure for a missing certificates relation, and needs no other", async () => {
    expect(lb.status).toBe("blocked: Missing certificates relation: juju integrate lb:certificates easyrsa");
    await stage.certify(lb);
    expect(lb.status).toBe("active: Ready, with nothing to balance");
    expect(lb.host.disk.stat("/srv/kubernetes/server.key").mode).toBe(0o600);
  });

  test("checks a new configuration, reloads, and then answers with one bare address", async () => {
    lb.relate(consumer("cp", "10.0.1.1", 6443));
    expect(nginxEvents(await lb.fire())).toEqual([CHECK, "reload"]);
    expect(config()).toContain("server 10.0.1.1:6443 ");
    expect(config()).toContain("proxy_ssl_verify on;");
    expect([answerOn(lb.relation("lb-consumers")).address, lb.state.ports]).toEqual(["10.0.0.1", ["6443/tcp"]]);
    expect(lb.state.workloadVersion).toBe("1.22.1");

    const again = await lb.fire();
    expect([again.writes, again.commands]).toEqual([[], []]);
  });

  test("leaves nginx alone while the check fails", async () => {
    const before = config();
    let isBroken = true;
    lb.host.onCommand("nginx", (_, { next }) => (isBroken ? { code: 1, stderr: "[emerg] unknown directive" } : next()));
    expect(nginxEvents(await lb.configure({ proxy_read_timeout: 90 }))).toEqual([CHECK]);
    expect(lb.status).toMatch(/^blocked: .*unknown directive/);
    expect(config()).toBe(before);

    isBroken = false;
    await lb.fire(on.action("reconcile"));
    expect([lb.status, config()]).toEqual([ENDS_TLS, expect.stringContaining("proxy_read_timeout 90s;")]);
  });

  test("puts the previous configuration back if a reload does not take, so that nginx can still boot", async () => {
    const before = config();
    let isIgnored = true;
    lb.host.onCommand("systemctl", ([verb], { next }) => (isIgnored && verb === "reload" ? "" : next()));
    await lb.configure({ proxy_read_timeout: 91 });
    isIgnored = false;
    expect([lb.status, config()]).toEqual([
      expect.stringMatching(/^blocked: .* back on the old: nginx did not take/),
      before,
    ]);
    await lb.configure({ proxy_read_timeout: 90 });
    expect(lb.status).toBe(ENDS_TLS);
  });

  test("keeps the last good value of a bad option", async () => {
    expect(nginxEvents(await lb.configure({ proxy_read_timeout: 0 }))).toEqual([]);
    expect(lb.status).toMatch(/^blocked: Invalid option proxy_read_timeout: 0 is not from 1 to/);
    expect(config()).toContain("proxy_read_timeout 90s;");
    await lb.configure({ proxy_read_timeout: 90 });
  });

  test.each([
    [6443, "tcp", "port 6443 is taken by cp"],
    [22, "tcp", "port 22 is taken by the machine itself"],
    [9113, "tcp", "port 9113 is taken by the machine itself"],
    [53, "udp", "only tcp, http, https can be balanced"],
  ])("refuses port %i over %s to a second application, and serves the first", async (port, protocol, reason) => {
    const relations = [...lb.state.relations, { ...consumer("other", "10.0.2.1", port, protocol), id: 50 }];
    const { state, writes } = await lb.harness.run(on.configChanged(), { ...lb.state, relations });
    const answers = state.relations.filter(({ endpoint }) => endpoint === "lb-consumers").map(answerOn);
    expect(answers).toMatchObject([{ address: "10.0.0.1" }, { address: null, error_message: reason }]);
    expect([state.status.message, writes]).toEqual([`Ready. Refused api of other: ${reason}`, []]);
  });

  test("gives out no address until its certificate names it", async () => {
    await lb.configure({ "loadbalancer-ips": "10.100.0.99" });
    expect([lb.state.status.name, answerOn(lb.relation("lb-consumers")).address]).toEqual(["waiting", "10.0.0.1"]);
    await stage.certify(lb);
    expect(answerOn(lb.relation("lb-consumers")).address).toBe("10.100.0.99");
  });

  test("says that the apiserver relation is retired, and goes on serving", async () => {
    const relations = [...lb.state.relations, { endpoint: "apiserver", id: 51, remoteUnits: { "old/0": {} } }];
    const { state, writes } = await lb.harness.run(on.configChanged(), { ...lb.state, relations });
    expect([state.status.name, state.ports, writes]).toEqual(["blocked", ["6443/tcp"], []]);
    expect(state.status.message).toMatch(/retired .*: juju remove-relation lb:apiserver old$/);
  });

  test("passes TLS through when asked to, leader or not", async () => {
    await lb.fire(on.configChanged(), { leader: false, config: { ...lb.state.config, "tls-passthrough": true } });
    expect(config()).toContain("stream {");
    expect(config()).not.toContain("ssl_certificate");
  });

  test("leaves no daemon and no key on the machine", async () => {
    await lb.fire(on.stop(), { relations: [] });
    expect([lb.host.systemd.isActive("nginx"), lb.host.systemd.isEnabled("nginx")]).toEqual([false, false]);
    expect(lb.host.disk.stat("/srv/kubernetes")).toBeUndefined();
  });
});

test("a peer's address goes out only once its certificate names loopback, as which workers verify it", async () => {
  const stage = new Stage();
  const lb = stage.unit(loadBalancer, "lb/0", { leader: true });
  answerAsBackends(lb);
  const { remoteAppData, ...relation } = consumer("cp", "10.0.1.1", 6443);
  const request = JSON.stringify({ ...JSON.parse(remoteAppData.request_api), sent_hash: "h" });
  lb.relate({ ...relation, remoteAppData: { ...remoteAppData, request_api: request, "passthrough.v1_api": "h" } });
  const serving = (address, ...names) => ({
    "serving.v1": JSON.stringify({ primary: address, public: address, names: [address, ...names] }),
  });
  lb.relate({
    endpoint: "peer",
    remoteUnits: { "lb/1": serving("10.0.0.2"), "lb/2": serving("10.0.0.3", "127.0.0.1") },
  });
  await lb.fire(on.install());
  await stage.certify(lb);
  expect(JSON.parse(lb.relation("lb-consumers").localAppData["front.v1_api"]).addresses).toEqual([
    "10.0.0.1",
    "10.0.0.3",
  ]);
});
