/**
 * The related units that a leader has to look at, so that a hook's work follows the change and not the size of the
 * application. Whenever there is any doubt, that is all of them.
 */
export class Agenda {
  /** @internal */
  constructor(
    /** Some may have departed. Undefined stands for everyone, including units that nobody remembers. */
    readonly units: ReadonlySet<string> | undefined,
    /** Says that all have been dealt with but these. If no step does, the next hook's agenda has everyone. */
    readonly close: (unfinished: Iterable<string>) => void,
  ) {}

  readonly includes = (unit: string): boolean => this.units?.has(unit) ?? true;

  /** The same agenda, with everyone on it. */
  widen(): Agenda {
    return new Agenda(undefined, this.close);
  }
}
