/** Every unit proxies, whoever leads: a virtual address can move to any of them with no hook running. */
import { reconcile } from "../../juju/doctor/fault.ts";
import { active, blocked, observe, type Settings, service } from "../../juju/index.ts";
import { publishHaResources } from "../../kubernetes/front-address.ts";
import { SetupError } from "../../machine/command.ts";
import { isSetUp } from "../../machine/daemon.ts";
import { ensureAbsent, ensureFile, isCurrent, PUBLIC } from "../../machine/files.ts";
import { fingerprint } from "../../machine/fingerprint.ts";
import { poll } from "../../machine/poll.ts";
import { hasIpv6 } from "../../machine/sysctl.ts";
import { invocationOf } from "../../machine/systemd.ts";
import { httpUrl } from "../../net/url.ts";
import { refuseUnsafeTakeover, vacateStatusPort } from "./adopt/sites.ts";
import { readPlan } from "./backends.ts";
import { obtainCertificates } from "./certificates.ts";
import { type Balancer, turns } from "./declarations.ts";
import { acceptedOptions, acceptedRecord } from "./nginx/accepted.ts";
import { CLOSING_FLAG, CONFIG, type Proxying, renderConfig, STATUS_SERVER } from "./nginx/config.ts";
import { askStatus, installNginx, load, objectionTo, servesItsFile, superviseBy, UNIT } from "./nginx/daemon.ts";
import { portsThatEndTls } from "./tls.ts";

/** Pacemaker looks at nginx every 5 seconds. */
const PACEMAKER_PATIENCE_MS = 30_000;

const nginx = service<Balancer>({
  name: "nginx",
  unit: UNIT,
  turns,
  isSeamless: true,
  lastGood: acceptedOptions,
  settings: nginxSettings,
});

async function nginxSettings(context: Balancer): Promise<Settings> {
  const { host, options, need } = context;
  const { ca, server } = await need(obtainCertificates);
  const proxying: Proxying = {
    frontends: (await need(readPlan)).frontends,
    terminated: [...(await portsThatEndTls(context)).keys()],
    idleSeconds: options.proxy_read_timeout,
    hasIpv6: hasIpv6(host),
    tuning: {
      main: options["nginx-main-config"],
      events: options["nginx-events-config"],
      http: options["nginx-http-config"],
    },
  };
  await refuseUnsafeTakeover(context, proxying);
  await need(chooseSupervisor);

  const edition = fingerprint(renderConfig(proxying, ""), ca, server.cert);
  const config = { path: CONFIG, content: renderConfig(proxying, edition), mode: PUBLIC };
  const [wasOnDisk, isPacemakers] = [isCurrent(host.files, config), await need(isLeftToPacemaker)];
  return {
    files: [config],
    probe: { url: httpUrl(STATUS_SERVER) },
    isReady: () => servesItsFile(host),
    validate: () => objectionTo(host, config.content, [...proxying.frontends.keys()]),
    // Whoever wrote the file that is there, nginx must be able to boot on it again.
    undo: {
      note: () => host.files.read(CONFIG),
      restore: async (content) => void ensureFile(host.files, { ...config, content }),
    },
    async restart() {
      if (isPacemakers && !invocationOf(host, UNIT)) throw new SetupError("it is Pacemaker's to start");
      if (wasOnDisk && (await servesItsFile(host))) return;
      if (isCurrent(host.files, config)) await vacateStatusPort(host, proxying, config);
      await load(host);
    },
  };
}

async function chooseSupervisor(context: Balancer): Promise<void> {
  await superviseBy(context, (await context.relations.ha.isClustered()) ? "pacemaker" : "systemd");
}

/** Pacemaker is told of nginx only once the charm has started it. */
async function isLeftToPacemaker({ host, relations }: Balancer): Promise<boolean> {
  return isSetUp(host, UNIT) && relations.ha.isClustered();
}

/** Pacemaker may have stopped nginx on purpose, as on a unit that has lost its majority, so the charm only says so. */
export async function requirePacemakersNginx({ host, model, need }: Balancer): Promise<void> {
  const patienceMs = model.isReadOnly ? 0 : PACEMAKER_PATIENCE_MS;
  if (!(await need(isLeftToPacemaker)) || (await poll(host.clock, patienceMs, async () => invocationOf(host, UNIT))))
    return;
  const unit = model.unit.name;
  throw blocked(`${UNIT} is stopped, and Pacemaker has not started it: see crm status`, {
    code: "daemon-down",
    subject: "nginx",
    mend: `juju exec --unit ${unit} -- crm resource cleanup res_nginx_nginx && ${reconcile(unit)}`,
    isBrief: true,
  });
}

export async function runProxy(context: Balancer): Promise<void> {
  const { host, model, need, want, report } = context;
  await need(installNginx);
  // Even a stopped nginx is given today's configuration, which may be what it lacks.
  await want(requirePacemakersNginx);
  await need(nginx);
  acceptedRecord(context).remove();
  // A hook that was killed may have left it.
  ensureAbsent(host.files, CLOSING_FLAG);

  const askVersion = async () => (await askStatus(host))?.version ?? false;
  const version = await observe(context, { on: ["version"], daemon: UNIT }, askVersion);
  if (version) await model.unit.setWorkloadVersion(version);
  const { frontends, ceded } = await need(readPlan);
  await model.unit.setPorts([...frontends.keys()]);
  if (ceded.length > 0) report(active(`Ready. Port ${ceded} is left to the backend on this machine`));
  if (frontends.size === 0) report(active("Ready, with nothing to balance"));
}

export async function explainTls(context: Balancer): Promise<void> {
  const { options, need, report } = context;
  await need(runProxy);
  const { frontends } = await need(readPlan);
  const terminated = await portsThatEndTls(context);
  const reason = [...terminated.values()].find(Boolean);
  if (reason) report(active(`Ready. TLS ends here: ${reason}`));
  if (terminated.size === 0 && frontends.size > 0 && options["nginx-http-config"].length > 0)
    report(active("Ready. nginx-http-config does not apply to what is balanced, unless tls-passthrough is false"));
}

export async function offerToHacluster(context: Balancer): Promise<void> {
  await context.need(runProxy);
  await publishHaResources(context, ["nginx"]);
}

/** Tells a CA that is being rotated that nginx has loaded what it sent. */
export async function confirmTrust({ relations, need, want }: Balancer): Promise<void> {
  await want(obtainCertificates);
  await relations.certificates.confirm(() => need(runProxy));
}
