/** Terraform with the real Juju provider. Its tests mock the provider's answers, so nothing looks for a controller. */
import { copyFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { installFromCondaForge } from "../../../lab/src/supplies/conda.ts";
import { type HclObject, hcl } from "../../../src/pack/hcl.ts";
import { supply } from "./supplies.ts";

// Not OpenTofu, whose mocks give every machine the same id.
const TERRAFORM = "terraform=1.15.5";
const PROVIDER = {
  module: "github.com/juju/terraform-provider-juju",
  version: "1.5.6",
  sum: "h1:4OBZ0iXyr+KLpSr0a2MUmU2wBIzuHOfoaUIZJL3GUl4=",
};
const PLUGIN = `registry.terraform.io/juju/juju/${PROVIDER.version}/linux_amd64/terraform-provider-juju`;

async function installTerraform() {
  const entry = await supply({
    name: "terraform",
    inputs: TERRAFORM,
    async build(out, scratch) {
      const programs = await installFromCondaForge("micromamba", ["--no-deps", TERRAFORM], scratch);
      await copyFile(join(programs, "terraform"), join(out, "terraform"));
    },
  });
  return join(entry, "terraform");
}

/** A folder for `init -plugin-dir`. The provider's own go.sum pins the rest of its source. */
function buildProvider() {
  return supply({
    name: "terraform-provider-juju",
    inputs: [PROVIDER, PLUGIN],
    async build(out, scratch) {
      const { module, version, sum } = PROVIDER;
      const { stdout } = await execa("go", ["mod", "download", "-json", `${module}@v${version}`], { cwd: scratch });
      const { Dir, Sum } = JSON.parse(stdout);
      if (Sum !== sum) throw new Error(`${module} has the sum ${Sum}, not ${sum}`);
      await execa("nice", ["-n", "19", "go", "build", "-o", join(out, PLUGIN), "."], { cwd: Dir });
    },
  });
}

/** Returns what runs Terraform in that module's folder. */
export async function initTerraform(folder: string) {
  const [program, plugins] = [await installTerraform(), await buildProvider()];
  const run = execa({ cwd: folder, env: { CHECKPOINT_DISABLE: "1" } });
  await run(program, ["init", `-plugin-dir=${plugins}`]);

  return {
    run: (...args: string[]) => run(program, args),

    /** Takes the steps in turn, from an empty state. Gives the errors, and the plan or state after the last. */
    async simulate(...steps: Step[]) {
      const runs = steps.map(
        ({ command = "apply", replace, variables }, index) => `run "step_${index}" {
          command = ${command}
          ${replace ? `plan_options {\n replace = [${replace}]\n }` : ""}
          variables ${hcl(variables)}
        }`,
      );
      await writeFile(join(folder, "steps.tftest.hcl"), ['mock_provider "juju" {}', ...runs].join("\n"));
      const { stdout } = await run(program, ["test", "-json", "-verbose"], { reject: false });
      const events = stdout.split("\n").map((line) => JSON.parse(line));
      const errors = events.filter(({ diagnostic }) => diagnostic?.severity === "error");
      return {
        errors: errors.map(({ diagnostic }) => `${diagnostic.summary}: ${diagnostic.detail}`).join("\n"),
        state: events.findLast((event) => event.test_state)?.test_state,
        plan: events.findLast((event) => event.test_plan)?.test_plan,
      };
    },
  };
}

interface Step {
  readonly command?: "plan" | "apply";
  /** The address of a resource to replace. */
  readonly replace?: string;
  readonly variables: HclObject;
}
