import { beforeAll, expect, test } from "vitest";
import { readCharm } from "../../src/pack/index.ts";
import { useScratchFolder } from "../cluster/support/bundle.ts";
import { readyNodes } from "../cluster/support/kubernetes.ts";
import { eventually, juju, onUnit, useLab } from "../cluster/support/lab.ts";
import { startBuilder } from "./support/charmcraft.ts";
import { allActive, CHARMS, CONTROL_PLANE, writeBundle } from "./support/cluster.ts";
import { pinnedNode } from "./support/supplies.ts";

const scratch = useScratchFolder();
let builder: Awaited<ReturnType<typeof startBuilder>>;

useLab("--empty");
beforeAll(async () => {
  builder = await startBuilder(scratch);
});

const fromRoot = () => builder.archive("root", CONTROL_PLANE);
const fromFolder = (charm: string) => builder.archive(`dist/${charm}`);

test("charmcraft packs the root project and each charm's folder", async () => {
  await builder.pack(["root", ...CHARMS.map((charm) => `dist/${charm}`)]);

  for (const charm of CHARMS) expect((await readCharm(fromFolder(charm))).metadata.name).toBe(charm);
  expect(await readCharm(fromRoot())).toEqual(await readCharm(fromFolder(CONTROL_PLANE)));
});

test("its archives make a working cluster, on the pinned Node", async () => {
  await juju("deploy", writeBundle(scratch, fromFolder, { charm: fromRoot() }));

  await allActive();
  await eventually(async () => expect(await readyNodes()).toHaveLength(2));
  const { version } = await pinnedNode();
  for (const charm of CHARMS) expect(await onUnit(`${charm}/0`, "bin/node --version")).toBe(`v${version}`);
});
