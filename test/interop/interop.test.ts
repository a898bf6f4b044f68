/** Canonical's own Python code against ours. charmcraft's archives make the one cluster that the rest share, in order. */
import { useLab, useScratchFolder } from "../cluster/support/setup.ts";
import { describeCharmcraft } from "./charmcraft.ts";
import { describeJubilant } from "./jubilant.ts";
import { describePythonLibraries } from "./python-libraries.ts";
import { useBuilder } from "./support/charmcraft.ts";

const scratch = useScratchFolder();
useLab("--empty");
const builder = useBuilder(scratch);

describeCharmcraft(builder, scratch);
describeJubilant(builder, scratch);
describePythonLibraries(builder, scratch);
