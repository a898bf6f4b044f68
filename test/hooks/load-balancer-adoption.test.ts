import { describe, expect, test } from "vitest";
import { loadBalancer } from "../../src/charms/kubeapi-load-balancer/charm.ts";
import { on } from "../../src/testing/index.ts";
import { namesAskedIn } from "../support/world/certificates.ts";
import { answerAsBackends, answerOn, CONFIG, consumer, ENDS_TLS, nginxEvents } from "./load-balancer.ts";
import { Stage } from "./stage.ts";

const PYTHON_CONFIG = "events {}\nhttp {\n  include /etc/nginx/sites-enabled/*;\n}\n";
const SITES = ["apilb", "metrics"];
const LEFTOVERS = [
  ...["enabled", "available"].flatMap((folder) => SITES.map((site) => `/etc/nginx/sites-${folder}/${site}`)),
  "/etc/nginx/nginx.conf.new",
  "/etc/logrotate.d/nginx-apilb",
];
const SANS = ["10.0.0.1", "10.0.0.100", "192.168.7.1", "fd00::100", "host-1", "host-1.maas"];
const WITH_LOOPBACK = [...SANS, "127.0.0.1"].sort();

const MONITORED = 'meta migration-threshold=\\"INFINITY\\" failure-timeout=\\"5s\\"  op monitor';
const VIP_MONITORED = `${MONITORED} timeout=\\"20s\\" interval=\\"10s\\" depth=\\"0\\"`;
const PACEMAKER = {
  corosync_mcastport: "4440",
  json_clones: '{"cl_res_nginx_nginx": "res_nginx_nginx"}',
  json_delete_resources: "[]",
  json_groups: '{"grp_lb_vips": "res_lb_None_ipv6addr_vip res_lb_d9411c8_vip"}',
  json_ms: "{}",
  json_resource_params: `{"res_lb_None_ipv6addr_vip": "  params ipv6addr=\\"fd00::100\\"  ${VIP_MONITORED}", "res_lb_d9411c8_vip": "  params ip=\\"10.0.0.100\\"  ${VIP_MONITORED}", "res_nginx_nginx": "  ${MONITORED} interval=\\"5s\\""}`,
  json_resources:
    '{"res_lb_None_ipv6addr_vip": "ocf:heartbeat:IPv6addr", "res_lb_d9411c8_vip": "ocf:heartbeat:IPaddr2", "res_nginx_nginx": "systemd:nginx"}',
  json_systemd_services: '["nginx"]',
};

const stage = new Stage();
const lb = stage.unit(loadBalancer, "lb/0", { leader: true, config: { "ha-cluster-vip": "10.0.0.100 fd00::100" } });
answerAsBackends(lb);
const { disk, systemd } = lb.host;
const leftovers = () => LEFTOVERS.filter((path) => disk.stat(path));
let backendFlaw = "";

/** What every hook of the Python charm does to nginx. */
function runPython() {
  disk.write(CONFIG, PYTHON_CONFIG);
  for (const path of LEFTOVERS) disk.write(path, "");
  systemd.restart("nginx");
  lb.host.takeActivity();
}

lb.inheritPythonState();
for (const path of ["/usr/sbin/nginx", "/usr/lib/nginx/modules/ngx_stream_module.so"]) disk.write(path, "");
disk.write("/lib/systemd/system/nginx.service", "[Service]\n");
disk.write("/srv/kubernetes/server.key", "readable by all", 0o644);
runPython();
lb.host.onCommand("openssl", () => ({
  stderr: backendFlaw ? `Verification error: ${backendFlaw}\n` : "Verification: OK\n",
}));
lb.relate(consumer("cp", "10.0.1.1", 6443));
lb.relate({ endpoint: "ha", remoteUnits: { "hacluster/0": { clustered: "yes" } }, localUnitData: PACEMAKER });
lb.relate({ endpoint: "certificates", localUnitData: { common_name: "10.0.0.1", sans: `["${SANS.join('", "')}"]` } });

describe("refreshed from the Python charm, a balancer", () => {
  const finish = () => lb.fire(on.action("finish-migration"));
  const requestedNames = () => namesAskedIn(lb.relation("certificates").localUnitData);

  test("asks for the same names and loopback, and leaves nginx alone until it has a certificate", async () => {
    expect(nginxEvents(await lb.fire(on.updateStatus()))).toEqual([]);
    expect([lb.state.status.name, await requestedNames()]).toEqual(["waiting", WITH_LOOPBACK]);
  });

  test("does not drop an operator's own site, nor delete the sites that still serve", async () => {
    disk.write("/etc/nginx/sites-enabled/mirror", "");
    expect(nginxEvents(await stage.certify(lb))).toEqual([]);
    expect(lb.status).toMatch(
      /^blocked: .* move \/etc\/nginx\/sites-enabled\/mirror to \/etc\/nginx\/conf.d\/mirror.conf$/,
    );
    await expect(finish()).rejects.toThrow("Cannot take over nginx");
    expect([disk.read(CONFIG), leftovers()]).toEqual([PYTHON_CONFIG, LEFTOVERS]);
    disk.remove("/etc/nginx/sites-enabled/mirror");
  });

  test("does not start to verify a backend that would fail it", async () => {
    backendFlaw = "hostname mismatch";
    expect(nginxEvents(await lb.fire())).toEqual([]);
    expect(lb.status).toMatch(
      /^blocked: .* would not trust 10.0.1.1:6443 \(hostname mismatch\): .*proxy_ssl_verify: off/,
    );
    backendFlaw = "";
  });

  test("takes over by reloads alone, has Pacemaker restart nothing, and keeps the old sites", async () => {
    const hook = await lb.fire();
    expect([lb.status, nginxEvents(hook).slice(1)]).toEqual([ENDS_TLS, ["reload", "reload"]]);
    expect(disk.read(CONFIG)).toMatch(/listen 127.0.0.1:8080;.*server 10.0.1.1:6443 /s);
    // A change of `meta` restarts no resource.
    const withoutMeta = (text) => JSON.parse(text.replace(/meta .*? op /g, "op ").replaceAll(" ", ""));
    const { json_resource_params: params, ...unchanged } = PACEMAKER;
    expect(lb.relation("ha").localUnitData).toMatchObject(unchanged);
    expect(withoutMeta(lb.relation("ha").localUnitData.json_resource_params)).toEqual(withoutMeta(params));
    expect([answerOn(lb.relation("lb-consumers")).address, leftovers()]).toEqual(["10.0.0.100", LEFTOVERS]);
    expect(disk.stat("/srv/kubernetes/server.key").mode).toBe(0o600);
    expect(await lb.fire()).toMatchObject({ writes: [], commands: [] });
  });

  test("takes over again after a refresh back, wherever its hook is killed", async () => {
    runPython();
    const effects = (await lb.fire()).effects.filter((effect) => !("unit" in effect));
    for (let n = 1; n <= effects.length; n++) {
      if (!["write", "command"].includes(effects[n - 1].kind)) continue;
      runPython();
      lb.host.killAt(n);
      await expect(lb.fire()).rejects.toThrow();
      expect([(await lb.fire()).restarts, lb.status]).toEqual([[], ENDS_TLS]);
    }
  });

  test("keeps the names that it inherited, but not one that leaves an option", async () => {
    await lb.configure({ "ha-cluster-vip": "10.0.0.100" });
    expect(await requestedNames()).toEqual(WITH_LOOPBACK.filter((name) => name !== "fd00::100"));
  });

  test("goes on ending TLS for a control plane that could do without, while it can go back", async () => {
    const { remoteAppData, remoteUnits } = lb.relation("lb-consumers");
    remoteAppData.request_api = JSON.stringify({ ...JSON.parse(remoteAppData.request_api), sent_hash: "h" });
    remoteAppData["passthrough.v1_api"] = "h";
    await stage.certify(lb);
    lb.relation("lb-consumers").remoteUnits["cp/0"] = {
      ...remoteUnits["cp/0"],
      "certified.v1": JSON.stringify(WITH_LOOPBACK),
    };
    await lb.fire();
    expect(lb.status).toBe("active: Ready. TLS ends here: run finish-migration");
  });

  test("deletes the leftovers in finish-migration, leader or not", async () => {
    lb.state.leader = false;
    expect((await finish()).results).toEqual({ result: `Deleted ${LEFTOVERS.join(", ")}` });
    expect([leftovers(), (await finish()).results]).toEqual([[], { result: "Nothing was kept for a Python charm" }]);
    await lb.fire();
    expect([lb.status, disk.read(CONFIG).includes("ssl_certificate")]).toEqual(["active: Ready", false]);
  });
});
