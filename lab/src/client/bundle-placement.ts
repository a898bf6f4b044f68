/** Where a bundle's `to` puts each unit. */

export interface Placed {
  readonly num_units: number;
  readonly to: readonly string[];
}

/** A unit, and the bundle's machine that it is on. A machine that the bundle does not list is named after its first unit. */
export interface Seat {
  readonly application: string;
  readonly machine: string;
}

/**
 * Takes `new`, one of `machines`, a unit such as `etcd/1`, or an application, which stands for each of its units in
 * turn. As in Juju, only an application is repeated for the units that have no placement of their own.
 */
export function seatsOf(applications: Readonly<Record<string, Placed>>, machines: readonly string[]): Seat[] {
  const placed = new Map<string, string[]>();

  function machinesOf(name: string, { num_units, to }: Placed, waiting: readonly string[]): string[] {
    if (waiting.includes(name)) throw new Error(`cycle in placement directives for: ${waiting.toSorted().join(", ")}`);
    if (to.length > num_units) throw new Error(`too many units specified in unit placement for ${name}`);
    const last = to.at(-1) ?? "new";
    const nextUnit = new Map<string, number>();
    const machineOf = (_: unknown, index: number) => {
      const directive = to[index] ?? (Object.hasOwn(applications, last) ? last : "new");
      if (machines.includes(directive)) return directive;
      if (directive === "new") return `${name}/${index}`;
      const [, other = "", number] = /^([^/]+)(?:\/(\d+))?$/.exec(directive) ?? [];
      const target = Object.hasOwn(applications, other) ? applications[other] : undefined;
      if (!target || Number(number) >= target.num_units) {
        throw new Error(`${name} is placed on "${directive}", which is not one of the bundle's machines or units`);
      }
      const unit = Number(number ?? nextUnit.get(other) ?? 0);
      nextUnit.set(other, unit + 1);
      return machinesOf(other, target, [...waiting, name])[unit] ?? `${name}/${index}`;
    };
    const found = placed.get(name) ?? Array.from({ length: num_units }, machineOf);
    placed.set(name, found);
    return found;
  }

  const seats = Object.entries(applications).flatMap(([application, each]) =>
    machinesOf(application, each, []).map((machine) => ({ application, machine })),
  );
  const unused = machines.find((name) => !seats.some(({ machine }) => machine === name));
  if (unused) throw new Error(`machine "${unused}" is not referred to by a placement directive`);
  return seats;
}
