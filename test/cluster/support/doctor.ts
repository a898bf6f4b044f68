import { execa } from "execa";
import { expect } from "vitest";
import { JUJU } from "../../../lab/src/scripting.ts";
import { runAction } from "./lab.ts";

/** Checks that `doctor` finds this one error, and runs its mend through a shell, as an operator would paste it. */
export async function followDoctor(unit: string, cause: RegExp) {
  const { faults = {} } = await runAction(unit, "doctor");
  const errors = Object.values(faults).filter(({ severity }) => severity === "error");
  expect(errors).toEqual([expect.objectContaining({ cause: expect.stringMatching(cause), mend: expect.any(String) })]);
  await execa("bash", ["-c", `juju() { "$JUJU" "$@"; }; ${errors[0].mend}`], { env: { JUJU } });
}
