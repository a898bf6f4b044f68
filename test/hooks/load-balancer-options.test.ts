import { beforeAll, describe, expect, test } from "vitest";
import { loadBalancer } from "../../src/charms/kubeapi-load-balancer/charm.ts";
import { PACKAGES } from "../../src/partners/store.ts";
import { on } from "../../src/testing/index.ts";
import { addArchiveTools, archiveOf } from "../support/world/archives.ts";
import { namesAskedIn } from "../support/world/certificates.ts";
import { answerAsBackends, answerOn, CONFIG, consumer, ENDS_TLS, nginxEvents } from "./load-balancer.ts";
import { Stage } from "./stage.ts";

const EXPORTER = "nginx-prometheus-exporter";
const packages = { ...PACKAGES, "prometheus-nginx-exporter": { files: { "/usr/bin/prometheus-nginx-exporter": "" } } };

const stage = new Stage();
const lb = stage.unit(loadBalancer, "lb/0", { leader: true }, { packages });
answerAsBackends(lb);
const config = () => lb.host.disk.read(CONFIG);
const setOnly = (config) => lb.fire(on.configChanged(), { config });

/** Each directive, behind the name of the block that holds it. */
function directives() {
  const blocks = ["main"];
  return config()
    .split("\n")
    .flatMap((line) => {
      if (line.endsWith("{")) blocks.push(line.trim().split(" ")[0]);
      if (line.endsWith("}")) blocks.pop();
      return line.endsWith(";") && !line.includes("return 200") ? `${blocks.at(-1)}: ${line.trim()}` : [];
    });
}

let defaults: string[];
const changes = () => [
  ...defaults.filter((line) => !directives().includes(line)).map((line) => `- ${line}`),
  ...directives().flatMap((line) => (defaults.includes(line) ? [] : `+ ${line}`)),
];

beforeAll(async () => {
  lb.relate(consumer("cp", "10.0.1.1", 6443));
  await stage.certify(lb);
  defaults = directives();
  lb.host.onCommand("nginx", (args) => {
    if (!lb.host.disk.read(args.at(-1)).includes("bogus")) return "";
    return {
      code: 1,
      stderr: `2026/01/01 [emerg] 7#7: unknown directive "bogus" in ${args.at(-1)}:9\nnginx: test failed`,
    };
  });
});

describe("an option changes only what it should, by one reload of nginx and none of systemd", () => {
  test.each([
    ["proxy_read_timeout", 90, ["- http: proxy_read_timeout 600s;", "+ http: proxy_read_timeout 90s;"]],
    ["nginx-main-config", "worker_processes: 2", ["- main: worker_processes auto;", "+ main: worker_processes 2;"]],
    [
      "nginx-main-config",
      "{worker_rlimit_nofile: null, worker_priority: -5}",
      ["- main: worker_rlimit_nofile 65536;", "+ main: worker_priority -5;"],
    ],
    [
      "nginx-events-config",
      "accept_mutex: on\nmulti_accept: 'off'",
      ["+ events: accept_mutex on;", "+ events: multi_accept off;"],
    ],
    ["nginx-events-config", "worker_connections:", ["- events: worker_connections 16384;"]],
    [
      "nginx-http-config",
      "large_client_header_buffers: 8  16k",
      ["- http: large_client_header_buffers 4 64k;", "+ http: large_client_header_buffers 8 16k;"],
    ],
    [
      "nginx-http-config",
      `log_format: brief '$remote_addr "$request"; {#}'`,
      ['+ http: log_format brief "$remote_addr \\"$request\\"; {#}";'],
    ],
    [
      "nginx-http-config",
      "proxy_set_header: host $host",
      ["- http: proxy_set_header Host $http_host;", "+ http: proxy_set_header host $host;"],
    ],
    [
      "nginx-http-config",
      "allow 10.0.0.0/8: ''\nallow: ::1\ndeny: all",
      ["+ http: allow 10.0.0.0/8;", "+ http: allow ::1;", "+ http: deny all;"],
    ],
  ])("%s=%j", async (name, value, expected) => {
    const { restarts, effects, commands } = await setOnly({ [name]: value });
    expect([lb.status, changes(), restarts]).toEqual([ENDS_TLS, expected, []]);
    expect(nginxEvents({ effects }).slice(1)).toEqual(["reload"]);
    expect(commands.flat()).not.toContain("daemon-reload");
  });

  test.each([
    ["extra_sans", "api.example.test", "10.0.0.1"],
    ["loadbalancer-ips", "10.100.0.99", "10.100.0.99"],
    ["ha-cluster-vip", "10.0.0.100", "10.0.0.100"],
    ["ha-cluster-dns", "ha.example.test", "ha.example.test"],
  ])("%s=%s, which takes a new certificate", async (name, value, answer) => {
    lb.relate({ endpoint: "ha", remoteUnits: { "hacluster/0": { clustered: "yes" } } });
    await setOnly({});
    const hooks = [await setOnly({ [name]: value }), await stage.certify(lb)];
    expect(await namesAskedIn(lb.relation("certificates").localUnitData)).toContain(value);
    expect(lb.relation("ha").localUnitData.json_resource_params.includes(value)).toBe(name.startsWith("ha-"));
    expect([answerOn(lb.relation("lb-consumers")).address, changes()]).toEqual([answer, []]);
    expect(hooks.flatMap(nginxEvents).filter((event) => !event.startsWith("nginx -t"))).toEqual(["reload"]);
    await setOnly({});
    await stage.certify(lb);
  });
});

describe("directives", () => {
  test.each([
    ["gzip: on; include /etc/shadow", "on; is not a word of one directive"],
    ["gzip: 'on } server { listen 80'", "} is not a word of one directive"],
    ["gzip: on '#", "'# is not a word of one directive"],
    ['gzip: "on #"', "# is not a word of one directive"],
    ["gzip: on\\", "on\\ is not a word of one directive"],
    ["'gzip on; server': x", "on; is not a word of one directive"],
    ["$gzip: on", '"$gzip" is not the name of a directive'],
    ["server: {listen: 80}", "server has to have one value"],
    ["allow: [a, b]", "allow has to have one value"],
    ["allow all: null", "null removes a default by its name alone"],
    ["gzip on", "it is not a mapping"],
    ["{gzip: on, gzip: off}", "it is not valid YAML at line 1, column 12, where a key is repeated"],
    ["daemon: off", "daemon cannot be changed here"],
    ["proxy_read_timeout: 5s", "proxy_read_timeout cannot be changed here: use the option"],
  ])("%j never reaches nginx", async (text, reason) => {
    await setOnly({});
    expect(nginxEvents(await setOnly({ "nginx-http-config": text }))).toEqual([]);
    expect(lb.status).toContain(`blocked: Invalid option nginx-http-config: ${reason}`);
  });

  test("that nginx refuses block, while it follows its backends on the last ones that it took", async () => {
    await setOnly({ "nginx-http-config": "gzip: on" });
    expect(nginxEvents(await setOnly({ "nginx-http-config": "bogus: on" }))).not.toContain("reload");
    const refusal =
      'blocked: Invalid option nginx-http-config: nginx refused its configuration: unknown directive "bogus"';
    expect([lb.status, changes()]).toEqual([refusal, ["+ http: gzip on;"]]);

    lb.relate(consumer("cp", "10.0.1.2", 6443));
    await lb.fire();
    expect([lb.status, config()]).toEqual([refusal, expect.stringMatching(/gzip on;.*server 10.0.1.2:6443 /s)]);
  });

  test("for http are said to be idle when TLS passes through", async () => {
    await setOnly({ "nginx-http-config": "gzip: on", "tls-passthrough": true });
    expect(lb.status).toMatch(/^active: Ready. nginx-http-config does not apply/);
  });
});

describe("the exporter", () => {
  const UNIT = `${EXPORTER}.service`;
  const command = () =>
    /^ExecStart=(.*)/m.exec(lb.host.disk.read(`/etc/systemd/system/${UNIT}`))[1].replaceAll('"', "");
  function attach(files) {
    lb.host.clock.advance(1000);
    return lb.fire(on.upgradeCharm(), { resources: { [EXPORTER]: archiveOf(files) } });
  }

  beforeAll(async () => {
    addArchiveTools(lb.host);
    lb.host.onCommand("bash", () => "packed");
    const unpacked = `/var/lib/charm-state/scratch/unpacking/contents/${EXPORTER}`;
    lb.host.onCommand(unpacked, () =>
      lb.host.disk.read(unpacked) === "arm64" ? { code: 126, stderr: "Exec format error" } : "",
    );
    await setOnly({});
  });

  test("is installed only once cos-agent is related, and listens on loopback", async () => {
    expect(lb.host.disk.stat("/usr/bin/prometheus-nginx-exporter")).toBeUndefined();
    lb.relate({ endpoint: "cos-agent", remoteUnits: { "agent/0": {} } });
    expect([(await lb.fire()).restarts, lb.status]).toEqual([[UNIT], ENDS_TLS]);
    expect(command()).toBe(
      "/usr/bin/prometheus-nginx-exporter --nginx.scrape-uri=http://127.0.0.1:8080/status --web.listen-address=127.0.0.1:9113",
    );
    expect(lb.host.systemd.isEnabled(UNIT)).toBe(true);
    const { metrics_scrape_jobs } = JSON.parse(lb.relation("cos-agent").localUnitData.config);
    expect(metrics_scrape_jobs).toMatchObject([{ static_configs: [{ targets: ["127.0.0.1:9113"] }] }]);
  });

  test("comes from the resource once that is attached, and is then left alone", async () => {
    expect((await attach({ [EXPORTER]: "1.4" })).restarts).toEqual([UNIT]);
    expect(lb.host.disk.read(command().split(" ")[0])).toBe("1.4");
    expect(await lb.fire()).toMatchObject({ writes: [], commands: [] });
  });

  test.each([
    [{ README: "" }, `The ${EXPORTER} resource has no file named ${EXPORTER}`],
    [{ [EXPORTER]: "arm64" }, `Cannot run the program in the ${EXPORTER} resource: Exec format error`],
  ])("outlasts a resource that holds %j", async (files, reason) => {
    expect([(await attach(files)).restarts, lb.status]).toEqual([[], `blocked: ${reason}`]);
    expect([lb.host.systemd.isActive(UNIT), lb.host.disk.read(`/opt/${EXPORTER}/${EXPORTER}`)]).toEqual([true, "1.4"]);
  });

  test("stops when nothing asks for it", async () => {
    lb.unrelate("cos-agent");
    await lb.fire(on.upgradeCharm(), { resources: { [EXPORTER]: "" } });
    expect([lb.host.systemd.isActive(UNIT), lb.status]).toEqual([false, ENDS_TLS]);
  });
});

test.each([
  ["extra_sans", "a.test"],
  ["ha-cluster-dns", "b.test"],
  ["ha-cluster-vip", "10.0.0.98"],
  ["loadbalancer-ips", "10.0.0.99"],
])("%s=%s brings a certificate with that name, by one reload", async (name, value) => {
  const unit = stage.unit(loadBalancer, "front/0", { leader: true, relations: [consumer("cp", "10.0.1.1", 6443)] });
  answerAsBackends(unit);
  await stage.certify(unit);
  expect(nginxEvents(await unit.configure({ [name]: value }))).toEqual([]);
  expect(nginxEvents(await stage.certify(unit))).toEqual([expect.stringContaining("nginx -t"), "reload"]);
  expect(await namesAskedIn(unit.relation("certificates").localUnitData)).toContain(value);
});

describe("what an earlier release recorded as accepted", () => {
  const RECORD = "/var/lib/charm-state/old-0/nginx-tuning.json";
  const http = [{ set: ["allow", "::1"] }, { set: ["allow", "10.0.0.0/8"] }, { set: ["log_format", "a", "$b; c"] }];
  const TEXT = "allow: ::1\nallow 10.0.0.0/8: ''\nlog_format: a '$b; c'\nserver_tokens: null";

  async function refreshed() {
    const config = { "nginx-http-config": TEXT, proxy_read_timeout: 90 };
    const old = stage.unit(loadBalancer, "old/0", {
      leader: true,
      config,
      relations: [consumer("cp", "10.0.1.1", 6443)],
    });
    answerAsBackends(old);
    await stage.certify(old);
    const { disk } = old.host;
    const data = {
      main: [],
      events: [],
      http: [...http, { remove: "server_tokens" }],
      isPassthrough: false,
      idleSeconds: 90,
    };
    for (const folder of ["daemons", "probes"]) disk.remove(`/var/lib/charm-state/machine/${folder}`);
    disk.write(RECORD, JSON.stringify({ version: 1, data }));
    return old;
  }

  test("is left running, with no reload", async () => {
    const old = await refreshed();
    expect(nginxEvents(await old.fire(on.upgradeCharm()))).not.toContain("reload");
    expect([old.status, old.host.disk.stat(RECORD)]).toEqual([ENDS_TLS, undefined]);
  });

  test("stays in force while nginx refuses today's options", async () => {
    const old = await refreshed();
    const before = old.host.disk.read(CONFIG);
    old.host.onCommand("nginx", (args) =>
      old.host.disk.read(args.at(-1)).includes("bogus") ? { code: 1, stderr: "[emerg] unknown directive" } : "",
    );
    await old.configure({ "nginx-http-config": "bogus: on" });
    await old.fire();
    expect(old.status).toMatch(/^blocked: Invalid option nginx-http-config: nginx refused/);
    expect(old.host.disk.read(CONFIG)).toBe(before);
  });
});
