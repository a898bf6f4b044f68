import { SetupError } from "../machine/command.ts";

const BY_URGENCY = ["blocked", "maintenance", "waiting", "active"] as const;

export interface Status {
  readonly name: (typeof BY_URGENCY)[number];
  readonly message: string;
}

/**
 * A need that is not met. Thrown, it ends one step and the steps that need that one; passed to `report`, it ends nothing.
 * Either way it competes for the unit's status.
 */
export class Unmet extends Error {
  override readonly name = "Unmet";

  constructor(readonly status: Status) {
    super(status.message);
  }
}

/** The operator has to act. Name the cause and the cure. */
export const blocked = (message: string) => new Unmet({ name: "blocked", message });

/** Another unit or a daemon has to act. */
export const waiting = (message: string) => new Unmet({ name: "waiting", message });

export const maintenance = (message: string): Status => ({ name: "maintenance", message });

export const active = (message: string): Status => ({ name: "active", message });

/** The most urgent status. Among equals the first wins, since early steps are the causes of later ones. */
export function mostUrgent(statuses: readonly Status[]): Status {
  const rank = (status: Status) => BY_URGENCY.indexOf(status.name);
  return statuses.toSorted((a, b) => rank(a) - rank(b))[0] ?? active("Ready");
}

/** An error that stops a step and is the operator's to read. Any other is a bug, and fails the hook. */
export const isSetback = (error: unknown): error is Unmet | SetupError =>
  error instanceof Unmet || error instanceof SetupError;

export const asUnmet = (setback: Unmet | SetupError): Unmet =>
  setback instanceof Unmet ? setback : blocked(setback.message);
