import { describeUnknown } from "../../juju/spelling.ts";
import type { Cloud } from "../../juju/tools/cloud.ts";
import type { Config, Data } from "../juju/state.ts";

export interface StatusState {
  readonly name: string;
  readonly message: string;
}

export interface RelationState {
  readonly endpoint: string;
  /** The lowest unused number by default. */
  readonly id?: number;
  /** Taken from `remoteUnits`, or else `remote`. A name like `remote-<32 hex digits>` is a consumer in another model. */
  readonly remoteApp?: string;
  readonly remoteAppData?: Data;
  /** The bags of the remote units, or of the other peers, by unit name. */
  readonly remoteUnits?: Readonly<Record<string, Data>>;
  /** Exactly this: Juju's own address keys are not added. */
  readonly localUnitData?: Data;
  /** Among peers, this is the one application bag. */
  readonly localAppData?: Data;
}

export interface SecretState {
  /** `secret:` and 20 letters or digits, or the full form. Made up by default. */
  readonly uri?: string;
  /** Without one, the secret is someone else's, and this unit may read it. */
  readonly owner?: "application" | "unit";
  readonly label?: string;
  /** Of the latest revision. */
  readonly content: Data;
  /** What this unit reads until it refreshes, if that is older. */
  readonly trackedContent?: Data;
  /** The revisions that exist, oldest first. */
  readonly revisions?: readonly number[];
  /** The applications and units that may read it, by relation id. */
  readonly grants?: Readonly<Record<number, readonly string[]>>;
  readonly description?: string;
  readonly rotate?: string;
  readonly expire?: Date;
}

/** The status of each unit and related application, as `goal-state` shows it. */
export interface GoalStateOverride {
  readonly units?: Data;
  readonly relations?: Readonly<Record<string, Data>>;
}

/** What Juju holds about one unit. Whatever is left out is empty. */
export interface State {
  readonly leader?: boolean;
  /** Whether the unit is being removed. It is in `stop` and `remove`, whatever this says. */
  readonly dying?: boolean;
  /** Options that are left out have their defaults. */
  readonly config?: Config;
  readonly relations?: readonly RelationState[];
  readonly secrets?: readonly SecretState[];
  /** The location of each instance, such as `{ "data/0": "/srv/data" }`. An empty one is of an instance that is still pending. */
  readonly storage?: Data;
  /** The content of each attached resource. */
  readonly resources?: Data;
  /** The machine's, preferred first. `10.0.0.10/24` by default. */
  readonly addresses?: readonly string[];
  /** The addresses of those endpoints and extra bindings that do not have the machine's. */
  readonly networks?: Readonly<Record<string, readonly string[]>>;
  /** With it, the application is trusted, as by `juju trust`. */
  readonly cloud?: Cloud;
  /** What `state-get` reads. */
  readonly unitState?: Data;
  readonly leaderSettings?: Data;
  readonly ports?: readonly string[];
  readonly status?: StatusState;
  readonly appStatus?: StatusState;
  readonly workloadVersion?: string;
  /** Replaces either half of what otherwise follows from `relations` and `dying`. */
  readonly goalState?: GoalStateOverride;
  /** The hook tools that fail, each with Juju's reason. */
  readonly toolErrors?: Data;
}

export type Complete<T, Key extends keyof T> = Omit<T, Key> & Required<Pick<T, Key>>;

/** A state with nothing left out, which can go into the next run. */
export interface OutputState
  extends Complete<Omit<State, "relations" | "secrets">, "leader" | "unitState" | "ports" | "status" | "storage"> {
  readonly relations: readonly Required<RelationState>[];
  readonly secrets: readonly Complete<SecretState, "uri" | "revisions" | "grants">[];
}

/** The state or the event is one that Juju could never produce. */
export class InconsistentState extends Error {
  override readonly name = "InconsistentState";
}

const FIELDS = {
  state: [
    ...["leader", "dying", "config", "relations", "secrets", "storage", "resources", "addresses", "unitState"],
    ...["leaderSettings", "ports", "status", "appStatus", "workloadVersion", "goalState", "toolErrors"],
    ...["networks", "cloud"],
  ],
  relation: ["endpoint", "id", "remoteApp", "remoteAppData", "remoteUnits", "localUnitData", "localAppData"],
  secret: [
    ...["uri", "owner", "label", "content", "trackedContent"],
    ...["revisions", "grants", "description", "rotate", "expire"],
  ],
};

const STATUSES = ["unknown", "active", "blocked", "maintenance", "waiting", "error"];

/** Juju holds only text there, and takes an empty value for none. */
export function checkData(data: Data, where: string): Data {
  const bad = Object.entries(data).find(([, value]) => typeof value !== "string" || value === "");
  if (bad) throw new InconsistentState(`"${bad[0]}" in ${where} must be a string that is not empty`);
  return data;
}

export function checkStatus(status: StatusState | undefined): void {
  if (status && !STATUSES.includes(status.name))
    throw new InconsistentState(describeUnknown("status", status.name, STATUSES));
}

/** A misspelt field would leave its test to pass on an empty one. */
export function checkFields(state: State): void {
  const parts = { state: [state], relation: state.relations ?? [], secret: state.secrets ?? [] };
  for (const kind of ["state", "relation", "secret"] as const) {
    const unknown = parts[kind].flatMap(Object.keys).find((name) => !FIELDS[kind].includes(name));
    if (unknown) throw new InconsistentState(describeUnknown(`field of a ${kind}`, unknown, FIELDS[kind]));
  }
}
