import { TestModel, type TestModelOptions } from "../testing/index.ts";
import { Daemons } from "./daemons.ts";
import { PACKAGES, SNAPS } from "./store.ts";

/** A Juju model whose machines run the fake daemons. `setUp` comes after those, so it can wrap their commands. */
export function newWorld({ setUp, ...options }: TestModelOptions = {}): { daemons: Daemons; model: TestModel } {
  const daemons = new Daemons();
  const model = new TestModel({
    snaps: SNAPS,
    packages: PACKAGES,
    ...options,
    setUp(host, machine) {
      daemons.attach(host, machine.addresses);
      setUp?.(host, machine);
    },
  });
  return { daemons, model };
}
