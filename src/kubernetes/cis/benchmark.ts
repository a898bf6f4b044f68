import * as v from "valibot";
import { type ActionResults, type Context, readJson } from "../../juju/index.ts";
import { runTo, SetupError } from "../../machine/command.ts";
import type { Download } from "../../machine/download.ts";
import { ensureHomeFile } from "../../machine/files.ts";
import type { Host } from "../../machine/host.ts";
import { UBUNTU_HOME } from "../../machine/paths.ts";
import { stampOf } from "../../machine/time.ts";
import { mergeFlags, readRemedyFlags, storeRemedyFlags } from "../cis-flags.ts";
import type { Flags } from "../settings/extra.ts";
import { adaptChecks, type Places, placesOnNode } from "./checks.ts";
import { installConfig, installRelease, type Release } from "./install.ts";

/** What there is to check on a unit's machine. */
export interface Subject {
  /** kube-bench's names for its parts, the main one first. */
  readonly targets: readonly ("master" | "controlplane" | "node" | "etcd")[];
  /** Without it, a node's. */
  places?(host: Host): Places;
}

type Command = readonly [string, ...string[]];

/** Newest first, whatever their numbers suggest. */
const BENCHMARKS = ["1.12", "1.11", "1.10", "1.9", "1.8", "1.7", "1.24", "1.23", "1.20", "1.5"].map((n) => `cis-${n}`);
const PATIENCE = { timeoutMs: 10 * 60_000 };

/** Installs what is missing, and resolves to the command that runs the newest benchmark in the configuration. */
export async function prepare(
  context: Context,
  subject: Subject,
  release?: Release,
  config?: Download,
): Promise<Command> {
  const { host, model } = context;
  const { targets, places = placesOnNode } = subject;
  const given = config && (await installConfig(context, config));
  const { program, checks } = await installRelease(context, release);
  const has = (benchmark: string, target?: string) => host.files.stat(`${given ?? checks}/${benchmark}/${target}.yaml`);
  const benchmark = BENCHMARKS.find((name) => has(name, targets[0]));
  if (!benchmark)
    throw new SetupError(
      `${config?.name ?? "The release"} has no checks for ${targets[0]} in any of ${BENCHMARKS.join(", ")}`,
    );

  const directory = given ?? `${model.stateDir}/cis/adapted`;
  if (!given) adaptChecks(host.files, checks, directory, benchmark, places(host));
  const present = targets.filter((target) => has(benchmark, target));
  return [program, "--config-dir", directory, "--benchmark", benchmark, "run", "--targets", present.join()];
}

export async function report({ host, model }: Context, command: Command): Promise<ActionResults> {
  const text = await runTo("run kube-bench", host, command, PATIENCE);
  const summary = text.match(/^== Summary.*\n(?:.+\n?)*/gm)?.join("\n");
  if (!summary) throw new SetupError("kube-bench printed no summary");
  const name = `kube-bench-results/results-text-${stampOf(host.clock.now())}`;
  const path = `${UBUNTU_HOME}/${name}`;
  ensureHomeFile(host.files, UBUNTU_HOME, name, text);
  if (host.files.read(path) !== text) throw new SetupError(`Cannot write ${path}: a directory is missing or a link`);
  return { cmd: command.join(" "), report: `juju scp ${model.unit.name}:${path} .`, summary };
}

/** Stores the flags that mend what the benchmark finds, and resolves to an account of it. */
export async function remedy(context: Context, command: Command, allowsDanger: boolean): Promise<string> {
  const flags = { ...(await readRemedyFlags(context)) };
  const outcomes = { applied: [] as string[], withheld: [] as string[], manual: [] as string[] };
  for (const finding of await findFaults(context, command)) {
    const cure = remedyFor(finding);
    const outcome = !cure ? "manual" : allowsDanger ? "applied" : "withheld";
    outcomes[outcome].push(finding.number);
    if (cure && outcome === "applied") flags[cure.component] = mergeFlags(flags[cure.component] ?? {}, cure.flags);
  }
  storeRemedyFlags(context, flags);
  const list = (title: string, numbers: string[]) => (numbers.length > 0 ? [`${title}: ${numbers.join(", ")}.`] : []);
  return [
    `Applied ${outcomes.applied.length} remediations.`,
    ...list("Remedied, unless extra args say otherwise", outcomes.applied),
    ...list("Left for apply=dangerous", outcomes.withheld),
    ...list("No automatic remedy, so see the report", outcomes.manual),
  ].join(" ");
}

const check = v.object({ test_number: v.string(), test_desc: v.string(), status: v.string() });
const group = v.object({ results: v.nullish(v.array(check), []) });
const output = v.object({ Controls: v.array(v.object({ tests: v.array(group) })) });

async function findFaults({ host }: Context, command: Command) {
  const parsed = readJson(output, await runTo("run kube-bench", host, [...command, "--json"], PATIENCE));
  if (!parsed) throw new SetupError("Cannot read kube-bench's results: use release 0.6 or later");
  return parsed.Controls.flatMap(({ tests }) => tests.flatMap(({ results }) => results))
    .filter(({ status }) => status === "FAIL" || status === "WARN")
    .map(({ test_number: number, test_desc: description }) => ({ number, description }));
}

type Finding = Awaited<ReturnType<typeof findFaults>>[number];

interface Remedy {
  /** Checks are renumbered in each version of the benchmark, so they are known by their section and their words. */
  readonly section: string;
  readonly words: RegExp;
  readonly component: string;
  readonly flags: Flags;
}

/** Each can break a workload or overload the cluster, or it would be a default. */
const REMEDIES: readonly Remedy[] = [
  ...["AlwaysPullImages", "DenyServiceExternalIPs"].map((plugin) => ({
    section: "1.2",
    words: new RegExp(`${plugin} is set`),
    component: "kube-apiserver",
    flags: { "enable-admission-plugins": [plugin] },
  })),
  {
    section: "1.2",
    words: /--service-account-extend-token-expiration/,
    component: "kube-apiserver",
    flags: { "service-account-extend-token-expiration": false },
  },
  { section: "4.2", words: /--event-qps|eventRecordQPS/, component: "kubelet", flags: { "event-qps": 0 } },
];

const remedyFor = ({ number, description }: Finding): Remedy | undefined =>
  REMEDIES.find(({ section, words }) => number.startsWith(`${section}.`) && words.test(description));
