/** Packs the charm in a folder and prints the archive's path. It runs apart from the lab, as the checkout's owner. */
import { reasonOf } from "../../../src/machine/messages.ts";
import { Packer } from "../../../src/pack/index.ts";

const [folder = "", outDir = ""] = process.argv.slice(2);
try {
  const packer = await Packer.create();
  console.log((await packer.pack(folder, outDir)).archive);
} catch (error) {
  console.error(reasonOf(error));
  process.exitCode = 1;
}
