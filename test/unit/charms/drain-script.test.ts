/** Runs the real script in a shell, on an iptables that keeps its rules in a file. */
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { DRAIN_SCRIPT, installDrainScript } from "../../../src/charms/kubernetes-control-plane/api-server/draining.ts";
import { FakeHost } from "../../../src/testing/index.ts";

const [API, WEBHOOK] = ["snap.kube-apiserver.daemon.service", "cdk.master.auth-webhook.service"];

const IPTABLES = `#!/bin/sh
verb=$3
while [ "$1" != --comment ]; do shift; done
[ $verb = --insert ] && echo "$2" >>"$0.rules" && exit
grep -qxF "$2" "$0.rules" || exit
[ $verb = --check ] || sed -i "/^$2$/d" "$0.rules"
`;

function setUp() {
  const folder = mkdtempSync(join(tmpdir(), "drain-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const write = (name, text) => writeFileSync(join(folder, name), text, { mode: 0o755 });
  const rulesOf = (tool) => readFileSync(join(folder, `${tool}.rules`), "utf8").match(/.+/g) ?? [];
  const host = new FakeHost();
  installDrainScript({ host } as never);
  write("drain", host.disk.read(DRAIN_SCRIPT).replace(/\/var\/snap\/\S+args/, join(folder, "args")));
  write("args", '--shutdown-delay-duration="3s"');
  write("curl", "#!/bin/sh\n");
  write("systemctl", '#!/bin/sh\necho "$@" >>"$0.calls"');
  write("systemctl.calls", "");
  for (const tool of ["iptables", "ip6tables"]) {
    write(tool, IPTABLES);
    write(`${tool}.rules`, "");
  }
  /** Gives the reasons for which clients are refused afterwards. */
  function run(...args) {
    execFileSync(join(folder, "drain"), args, { env: { PATH: `${folder}:/usr/bin:/bin` }, stdio: "pipe" });
    expect(rulesOf("ip6tables")).toEqual(rulesOf("iptables"));
    return rulesOf("iptables");
  }
  return { run, write, systemctlCalls: () => readFileSync(join(folder, "systemctl.calls"), "utf8") };
}

test("clients are refused from the start until the server is ready", () => {
  const { run } = setUp();
  expect([run("starting"), run("starting"), run("started")]).toEqual([
    ["kube-apiserver is not ready"],
    ["kube-apiserver is not ready"],
    [],
  ]);
});

test("no reason lifts another", () => {
  const { run } = setUp();
  run("silent", WEBHOOK);
  run("silent", API);
  expect(run("answering", API)).toEqual([`${WEBHOOK} does not answer`]);
  for (const event of ["stopped", "starting", "started"]) expect(run(event)).toContain(`${WEBHOOK} does not answer`);
  run("starting");
  expect(run("answering", WEBHOOK)).toEqual(["kube-apiserver is not ready"]);
});

test("a server that hung leaves no rule behind as it is restarted", () => {
  const { run } = setUp();
  expect([run("silent", API), run("stopped")]).toEqual([[`${API} does not answer`], []]);
});

test("the controller manager starts afresh as the server stops, unless it is being stopped itself", () => {
  const { run, systemctlCalls } = setUp();
  for (const event of ["starting", "started", "stopping", "stopped"]) run(event);
  expect(systemctlCalls()).toBe("try-restart --no-block --job-mode=fail snap.kube-controller-manager.daemon.service\n");
});

test("once a Python charm has the server back, rules are only lifted", () => {
  const { run, write } = setUp();
  run("silent", WEBHOOK);
  write("args", "");
  expect([run("answering", WEBHOOK), run("silent", WEBHOOK), run("starting")]).toEqual([[], [], []]);
});
