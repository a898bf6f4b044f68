import type { CharmDescription } from "../../juju/description.ts";
import type { RunResult } from "../../machine/host.ts";

/** What the controller needs from whoever owns the machines: the in-memory model, or the lab. */
export interface Driver {
  /** Runs a hook, an action or a command. A charm with no such hook counts as exit code 0. */
  run(execution: Execution): Promise<Outcome>;
  /** Shapes a machine that the controller has just asked for. */
  provision?(machine: string): MachineSpec;
  /** A unit is gone, and its agent's directory, with the charm in it, goes too. */
  recall?(machine: string, directory: string): void;
  /** The machine's last unit is gone, and so is the machine. */
  release?(machine: string): void;
  /** A charm called `juju-reboot`. The machine is now off; call `powerOn` once it is back. */
  reboot?(machine: string): void;
  /** A unit is given a storage instance. With this, each is pending until `provisionStorage`; without, it is ready at once. */
  requestStorage?(machine: string, storage: StorageInstance): void;
  /** Its unit is done with an instance, which leaves the machine and keeps its data. */
  releaseStorage?(machine: string, storage: StorageInstance): void;
  /** An instance that is on no machine is gone from the model. */
  destroyStorage?(id: string): void;
  /** `resource-get` wants the resource that was attached as `source` to be at `path` on the machine. */
  deliverResource?(machine: string, source: string, path: string): void;
}

export interface StorageInstance {
  readonly id: string;
  readonly kind: "filesystem" | "block";
  readonly location: string;
  readonly sizeMiB: number;
}

export interface MachineSpec {
  readonly hostname?: string;
  /** Addresses, with or without a prefix length, or host names. The first is the preferred one. */
  readonly addresses?: readonly string[];
  /** Nothing runs on the machine until `powerOn`. */
  readonly pending?: boolean;
}

/** Reads a file on the unit's machine, as the unit agent would. Undefined if there is none. */
export type ReadFile = (path: string) => string | Uint8Array | undefined;

export interface Execution {
  readonly unit: string;
  readonly machine: string;
  readonly kind: "hook" | "action" | "exec";
  /** The hook's or the action's name, or the command line. */
  readonly name: string;
  /** The very object that `deploy` or `refresh` was given. Unpack it when it is not the one this unit last ran. */
  readonly charm: CharmDescription;
  /** The whole environment. A driver with a real socket replaces `JUJU_AGENT_SOCKET_ADDRESS`. */
  readonly env: Readonly<Record<string, string>>;
  /** Aborted when the process must be killed. The machine stays locked until `run` returns. */
  readonly signal: AbortSignal;
  /** Answers one hook tool. */
  call(tool: string, argv: readonly string[], stdin?: string, readFile?: ReadFile): RunResult;
  /** Adds a line of the process's own output to the debug log. */
  output(stream: "stdout" | "stderr", line: string): void;
}

export interface Outcome {
  readonly code: number;
  /** Kept in the results of an action or a command. */
  readonly stdout?: string;
  readonly stderr?: string;
}

/** One finished hook, action or command. */
export interface RunRecord {
  readonly seq: number;
  readonly unit: string;
  readonly kind: Execution["kind"];
  readonly hook: string;
  /** 137 if it was killed, and 1 if it exited 0 but its commit was rejected. */
  readonly exit: number;
  /** How many hook tools it called. */
  readonly tools: number;
  /** How many changes it committed: one for each bag or secret, one for the unit's state and one for its ports. */
  readonly commits: number;
  /** Why it failed, where the process's own exit code is not the reason. */
  readonly error?: string;
}

export interface ActionResults {
  [key: string]: string | number | ActionResults;
}

/** An action, a command or a fired hook. Its fields change as it runs. */
export interface Task {
  readonly id: string;
  readonly unit: string;
  readonly status: "pending" | "running" | "completed" | "failed";
  readonly message: string;
  /** What `action-set` gave, with `return-code`, `stdout` and `stderr`. */
  readonly results: ActionResults;
  readonly log: readonly { readonly time: Date; readonly message: string }[];
  readonly done: Promise<void>;
}

export interface LogEntry {
  readonly time: Date;
  readonly unit: string;
  readonly level: string;
  /** As in `juju debug-log`: `unit.<name>.juju-log`, `unit.<name>.<hook>` or `juju.worker.uniter.operation`. */
  readonly module: string;
  readonly message: string;
}

export interface ControllerOptions {
  /** Decides every choice that Juju leaves to chance. */
  readonly seed?: number;
  /** Such as `3.6.11`, the default, or `4.0.5`. */
  readonly version?: string;
  /** The default model's name. */
  readonly model?: string;
  /** The default model's UUID, which otherwise follows from the seed. */
  readonly uuid?: string;
  readonly now?: () => Date;
}
