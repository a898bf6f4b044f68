import { Command, InvalidArgumentError, Option } from "commander";
import { reasonOf } from "../src/machine/messages.ts";
import { SCENARIO_NAMES, type ScenarioName, selectScenarios } from "./targets.ts";

export interface Flags {
  readonly workers: number[];
  readonly runs: number;
  readonly scenario: ScenarioName[];
  readonly certificates: boolean;
  readonly release?: boolean;
  readonly node?: string;
  readonly charms?: string;
  readonly peer?: string;
  readonly peerWorkers: number[];
  readonly peerRuns?: number;
  readonly peerScenario?: ScenarioName[];
  readonly keep?: boolean;
  readonly reuse?: boolean;
  readonly verbose?: boolean;
  readonly json?: string;
  readonly chart?: string;
}

export function count(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Expected a whole number from 1 up.");
  return Number(text);
}

const counts = (text: string) => [...new Set(text.split(",").map(count))];

function scenarios(text: string): ScenarioName[] {
  try {
    return selectScenarios(text.split(","));
  } catch (error) {
    throw new InvalidArgumentError(reasonOf(error));
  }
}

export const commandLine = (): Command =>
  new Command("npm run bench --")
    .description("Measure what the packed charms' hooks cost, in the lab. It needs root.")
    .option("--workers <counts>", "the sizes of the cluster; one worker is real", counts, [3, 100, 1000])
    .option("--runs <count>", "how many runs each median is of", count, 5)
    .option("--scenario <names>", "only these, or those that start so", scenarios, SCENARIO_NAMES)
    .option("--no-certificates", "scripted workers ask easyrsa for nothing")
    .addOption(new Option("--release", "pack with the pinned Node").conflicts("node"))
    .option("--node <path>", "pack with this Node")
    .addOption(new Option("--charms <folder>", "use these archives, and pack nothing").conflicts(["release", "node"]))
    .addOption(
      new Option("--peer <folder>", "first measure this unpacked charm as the control plane").conflicts("reuse"),
    )
    .option("--peer-workers <counts>", "the peer's sizes", counts, [3, 100])
    .option("--peer-runs <count>", "the peer's runs (default: as --runs)", count)
    .option("--peer-scenario <names>", "the peer's scenarios (default: as --scenario)", scenarios)
    .option("--keep", 'leave the lab up; "lab/labctl down" removes it')
    .option("--reuse", "refresh the lab that --keep left onto the new charms, and leave it up")
    .option("--verbose", "list the processes and API requests of each scenario's last run")
    .option("--json <file>", "write the results, with every sample")
    .option("--chart <file>", "write an SVG chart of cost against workers");
