import { BALANCER } from "../../../lab/src/names.ts";
import { onUnit } from "./lab.ts";
import { unitsOf } from "./model.ts";

/** The balancers that have this address on a device. */
export async function holdersOf(address: string) {
  const balancers = await unitsOf(BALANCER);
  const found = await Promise.all(balancers.map((unit) => onUnit(unit, `ip -oneline address show to ${address}`)));
  return balancers.filter((_, index) => found[index]);
}
