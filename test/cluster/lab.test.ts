/** The lab's own commands, tried on a charm written in shell and on the examples, on machines that have only IPv6. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { runAsOwner } from "../../lab/src/client/project.ts";
import { startS3 } from "../../lab/src/s3.ts";
import { writeCharm } from "../../lab/src/shell-charm.ts";
import { layout } from "../../src/pack/layout.ts";
import { packExample } from "../interop/support/package.ts";
import { describeStorage } from "./lab/storage.ts";
import { eventually, juju, labctl, onUnit, runAction } from "./support/lab.ts";
import { hooksDuring, status, trace, units } from "./support/model.ts";
import { useLab, useScratchFolder } from "./support/setup.ts";

const DISPATCH = `#!/bin/bash -e
case $JUJU_DISPATCH_PATH in
  hooks/install) cat /proc/$$/environ >environment; readlink /proc/$$/fd/0 >stdin; juju-log installed ;;
  hooks/config-changed) test ! -e /broken; status-set active "$(config-get greeting)" ;;
  hooks/*-relation-joined) echo "from: $JUJU_UNIT_NAME" | relation-set --file - ;;
  hooks/secret-changed) secret-get --refresh "$JUJU_SECRET_ID" password >password ;;
  hooks/stop) if [[ -e /hang ]]; then sleep infinity; fi ;;
  actions/echo) action-set given="$(action-get --format=json)" ;;
esac
`;

const PROBE = {
  dispatch: DISPATCH,
  "metadata.yaml": {
    name: "probe",
    summary: "A probe",
    description: "Shows what the lab does to a charm.",
    provides: { out: { interface: "probe" } },
    requires: { in: { interface: "probe" } },
    resources: { data: { type: "file", filename: "data.txt", description: "Any file" } },
    storage: {
      files: { type: "filesystem", location: "/srv/files", multiple: { range: "0-1" } },
    },
  },
  "config.yaml": {
    options: {
      greeting: { type: "string", default: "hello", description: "Its status" },
      login: { type: "secret", description: "Any secret" },
    },
  },
  "actions.yaml": { echo: { description: "Returns its parameters" } },
};

const folder = useScratchFolder();
const charm = join(folder, "probe.charm");

function file(name: string, content: string) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

const hooksOf = async (unit: string, act: () => Promise<unknown>) =>
  (await hooksDuring(act))
    .filter((line) => line.unit === unit && line.hook !== "update-status")
    .map(({ hook }) => hook);

useLab("--empty", "--ipv6");

beforeAll(async () => {
  await writeCharm(charm, { ...PROBE, "old/file": "", version: "1" });
  await labctl("next-machine", "--hostname=shaped", "--address=fd77::55", "--ubuntu=24.04");
  await juju("deploy", charm, "-n", "2", "--resource", `data=${file("first.txt", "one")}`);
  await labctl("settle");
});

test("machines take the shape that was asked for, and have only IPv6", async () => {
  expect(await onUnit("probe/0", "hostname; unit-get private-address; lsb_release -sr")).toBe(
    "shaped\nfd77::55\n24.04",
  );
  expect(await onUnit("probe/1", "ip -4 -oneline address show scope global")).toBe("");
  expect(await onUnit("probe/1", "ping -c 1 fd77::55")).toContain("1 received");
});

test("a hook has Juju's environment and no other, and its log is kept", async () => {
  const variables = (await onUnit("probe/0", "cat environment")).split("\0").filter(Boolean);
  const others = variables.map((entry) => entry.split("=")[0]).filter((name) => !name.startsWith("JUJU_"));
  expect(others.sort().join(" ")).toBe(
    "APT_LISTCHANGES_FRONTEND CHARM_DIR CLOUD_API_VERSION DEBIAN_FRONTEND LANG PATH TERM",
  );
  expect(await onUnit("probe/0", "cat stdin; pwd")).toBe("/dev/null\n/var/lib/juju/agents/unit-probe-0/charm");
  expect(await juju("debug-log", "--replay", "-i", "probe/1")).toContain("INFO unit.probe/1.juju-log installed");
});

test("hook tools pass on errors, large values and the machine's files", async () => {
  expect(await onUnit("probe/0", "status-set nonsense 2>&1; echo $?")).toMatch(/^ERROR invalid status.*\n2$/);
  const secret = "head -c 500000 /dev/zero | tr '\\0' x >/tmp/big; secret-add --owner unit big#file=/tmp/big";
  expect(await onUnit("probe/0", `secret-get ${await onUnit("probe/0", secret)} big`)).toBe("x".repeat(500_000));
});

test("the trace counts writes and restarts", async () => {
  const script = "state-set a=b; open-port 80; systemctl restart dbus";
  const last = async () => (await trace()).findLast(({ hook }) => hook === script);
  await onUnit("probe/0", script);
  expect(await last()).toMatchObject({
    exit: 0,
    tools: 2,
    writes: 2,
    restarts: expect.arrayContaining(["dbus.service"]),
  });
  await onUnit("probe/0", script);
  expect(await last()).toMatchObject({ writes: 0 });
});

test("options are set, read and reset", async () => {
  await juju("config", "probe", `greeting=@${file("greeting", "from a file")}`);
  await labctl("settle");
  expect((await units())["probe/1"]["workload-status"].message).toBe("from a file");
  await juju("config", "probe", "--file", file("options.yaml", "probe: {greeting: from YAML}"));
  expect(await juju("config", "probe", "greeting")).toBe("from YAML");
  await juju("config", "--model", "lab", "probe", "--reset", "greeting");
  const { settings } = JSON.parse(await juju("config", "--format=json", "probe"));
  expect(settings.greeting).toMatchObject({ value: "hello", source: "default" });
});

test("an action gets its parameters, and a command's failure is the client's", async () => {
  const { given } = await runAction("probe/leader", "echo", "a.b=1", "c=text");
  expect(JSON.parse(given)).toEqual({ a: { b: 1 }, c: "text" });
  await expect(onUnit("probe/0", "exit 3")).rejects.toThrow(/task failed:\n.*return code 3/);
});

test("a failed hook is retried by itself, or skipped by resolved", async () => {
  await onUnit("probe/0", "touch /broken");
  await expect(labctl("fire", "probe/0", "config-changed")).rejects.toThrow("exit status 1");
  await eventually(() => expect(labctl("settle")).rejects.toThrow('probe/0: hook failed: "config-changed"'));
  await eventually(() => juju("resolved", "--no-retry", "probe/0"));
  await labctl("settle");

  await expect(labctl("fire", "probe/0", "config-changed")).rejects.toThrow();
  await onUnit("probe/0", "rm /broken");
  await eventually(() => labctl("settle"));
});

test("a refresh replaces the archive's files and keeps the charm's own", async () => {
  const next = await writeCharm(join(folder, "next.charm"), { ...PROBE, version: "2" });
  const hooks = await hooksOf("probe/0", () => juju("refresh", "probe", "--path", next));
  expect(hooks).toEqual(["upgrade-charm", "config-changed"]);
  expect(await onUnit("probe/0", "cat version; echo; ls -d old/file stdin 2>/dev/null; true")).toBe("2\nstdin");
});

test("resources reach the unit", async () => {
  expect(await onUnit("probe/0", "cat $(resource-get data)")).toBe("one");
  await juju("attach-resource", "probe", `data=${file("second.txt", "two")}`);
  expect(await onUnit("probe/0", "cat $(resource-get data)")).toBe("two");
  const changedAt = () => onUnit("probe/0", "stat --format=%y $(resource-get data)");
  expect(await changedAt()).toBe(await changedAt());
});

test("leadership moves when told to, and from a machine that loses power", async () => {
  await labctl("leader", "probe/0");
  expect(await onUnit("probe/leader", "echo $JUJU_UNIT_NAME")).toBe("probe/0");
  expect(await hooksOf("probe/1", () => labctl("power-off", "probe/0"))).toContain("leader-elected");
  expect(await hooksOf("probe/0", () => labctl("power-on", "probe/0"))).toContain("start");
});

test("a unit reads a user's secret while it is granted, and hears of its changes", async () => {
  await juju("config", "probe", `login=${await juju("add-secret", "login", "password=one")}`);
  await juju("grant-secret", "login", "probe");
  const read = () => onUnit("probe/0", "secret-get $(config-get login) password");
  expect(await read()).toBe("one");
  await juju("update-secret", "login", "password=two");
  expect(await onUnit("probe/0", "cat password")).toBe("two");
  await juju("revoke-secret", "login", "probe");
  await expect(read()).rejects.toThrow("permission denied");
});

describeStorage();

test("a forced unit lingers in its teardown, until that is cut short", async () => {
  await juju("deploy", charm, "slow", "--to", "1");
  await onUnit("slow/0", "touch /hang");
  await labctl("settle");
  await juju("remove-unit", "--no-prompt", "--force", "slow/0");
  await eventually(async () => expect((await units())["slow/0"]["juju-status"].message).toBe("running stop hook"));
  await juju("remove-application", "--no-prompt", "--force", "--no-wait", "slow");
  await labctl("settle");
  expect((await trace()).findLast(({ unit }) => unit === "slow/0")).toMatchObject({ hook: "stop", exit: 137 });
  await onUnit("probe/1", "rm /hang");
});

test("the example, packed by the installed npm package, serves another machine", async () => {
  await juju("deploy", await packExample(folder, "hello-web"), "--to", "0");
  await labctl("settle");
  const url = "http://[fd77::55]:8080";
  expect((await units())["hello-web/0"]["workload-status"]).toMatchObject({
    current: "active",
    message: `Serving ${url}`,
  });
  expect((await runAction("hello-web/0", "get-url")).url).toBe(url);
  const page = () => onUnit("probe/1", `curl --silent --show-error --globoff --max-time 60 '${url}'`);
  expect(await page()).toBe("Hello, world");

  await juju("config", "hello-web", "message=Ahoy");
  await labctl("settle");
  expect(await page()).toBe("Ahoy");

  await juju("remove-application", "--no-prompt", "hello-web");
  await labctl("settle");
  await expect(page()).rejects.toThrow("return code 7");
});

test("the second example keeps notes over TLS and not as root, restarts in turn, and is restored from S3", async () => {
  await Promise.all([startS3(), runAsOwner({ root: layout.root }, ["./build.sh", "easyrsa"])]);
  await juju("deploy", await packExample(folder, "notes"), "-n", "2", "--to", "0,1");
  for (const [source, endpoint] of [
    [join(layout.dist, "easyrsa.charm"), "easyrsa"],
    ["s3-integrator", "s3-integrator"],
  ]) {
    await juju("deploy", source, "--to", "0");
    await juju("integrate", "notes", endpoint);
  }
  await labctl("settle");
  async function curl(unit: string, flags = "") {
    const { url, ca, token } = await runAction(unit, "get-access");
    const trusting = `--cacert <(echo '${ca}') --header 'Authorization: Bearer ${token}'`;
    return onUnit("probe/0", `curl --silent --show-error --fail --globoff ${trusting} ${flags} '${url}'`);
  }
  await curl("notes/1", "--data 'Buy milk'");
  expect(await onUnit("notes/1", "ps -o user= -p $(systemctl show -P MainPID notes)")).toBe("notes");
  expect(await onUnit("notes/1", "curl --silent 127.0.0.1:9464/metrics")).toBe("notes_bytes 11");

  const hooks = await hooksDuring(() => juju("config", "notes", "port=9443"));
  const restarted = hooks.filter(({ restarts }) => restarts.includes("notes.service"));
  expect(restarted.map(({ unit }) => unit).sort()).toEqual(["notes/0", "notes/1"]);
  // The second had to wait for a turn.
  expect(restarted[1].hook).toBe("peers-relation-changed");
  expect((await units())["notes/1"]["workload-status"].message).toMatch(/^Serving https:.*:9443$/);

  const { "notes/0": refused } = JSON.parse(await juju("run", "notes/0", "restore", "--format=json"));
  expect(refused.status).toBe("failed");
  await runAction("notes/0", "restore", `name=${refused.results.backups}`);
  expect(await curl("notes/0")).toBe('"Buy milk"');

  await juju("remove-application", "--no-prompt", "notes", "easyrsa", "s3-integrator");
  await labctl("settle");
});

test("juju-reboot stops services in their order before the machine goes down", async () => {
  const service = (name: string, ...more: string[]) =>
    ["systemd-run", `--unit=${name}`, ...more, `-p 'ExecStop=sh -c "echo ${name} >>/stopped"'`, "sleep 1000"].join(" ");
  await onUnit("probe/1", `${service("base")}; ${service("user", "-p After=base.service -p 'ExecStop=sleep 1'")}`);
  expect(await hooksOf("probe/1", () => onUnit("probe/1", "juju-reboot"))).toContain("start");
  expect(await onUnit("probe/1", "cat /stopped")).toBe("user\nbase");
});

test("applications relate, and a machine goes only with its last unit", async () => {
  await juju("deploy", charm, "other", "--to", "0");
  await juju("integrate", "other:in", "probe:out");
  await labctl("settle");
  const [relation] = JSON.parse(await juju("show-unit", "other/0", "--format=json"))["other/0"]["relation-info"];
  expect(relation["related-units"]["probe/1"].data.from).toBe("probe/1");
  expect(await hooksOf("other/0", () => juju("remove-relation", "other", "probe:out"))).toContain("in-relation-broken");

  await expect(juju("remove-unit", "probe/0")).rejects.toThrow("aborted");
  expect(await hooksOf("probe/1", () => juju("remove-unit", "--no-prompt", "probe/0", "probe/1"))).toContain("remove");
  expect(Object.keys((await status()).machines)).toEqual(["0"]);
  expect(await onUnit("other/0", "ls /var/lib/juju/agents")).toBe("unit-other-0");

  await juju("add-unit", "probe");
  await juju("remove-application", "--no-prompt", "--force", "probe", "other");
  await labctl("settle");
  const { applications, machines } = await status();
  expect({ applications, machines }).toEqual({ applications: {}, machines: {} });
});

test("what the lab lacks is refused by name", async () => {
  await expect(juju("offer", "probe:out")).rejects.toThrow("does not support the command 'offer'");
  await expect(juju("deploy", charm, "--trust")).rejects.toThrow("does not support the option '--trust'");
  await expect(juju("deploy", "postgresql")).rejects.toThrow('no stand-in for "postgresql"');
  await expect(labctl("up")).rejects.toThrow("A lab is already up");
});
