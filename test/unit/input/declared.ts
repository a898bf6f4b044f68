import { CHARMS } from "../../../src/partners/cluster.ts";

/** Every option by its name and every parameter as `action.name`, once for each charm that declares it. */
export const DECLARED = Object.values(CHARMS).flatMap(({ definition: { name: charm, options = {}, actions = {} } }) => [
  ...Object.entries(options).map(([name, input]) => ({ charm, name, input })),
  ...Object.entries(actions).flatMap(([action, { params = {} }]) =>
    Object.entries(params).map(([name, input]) => ({ charm, name: `${action}.${name}`, input })),
  ),
]);

/** What the first charm that declares `name` makes of a value. */
export const read = (name, raw) => DECLARED.find((each) => each.name === name).input.read(raw);

export function refusalOf(attempt): Error | undefined {
  try {
    attempt();
    return undefined;
  } catch (error) {
    return error;
  }
}
