import { describe, expect, test } from "vitest";
import { CHARMS, CONTROL_PLANE } from "../../lab/src/names.ts";
import { readCharm } from "../../src/pack/index.ts";
import { readyNodes } from "../cluster/support/kubernetes.ts";
import { eventually, onUnit } from "../cluster/support/lab.ts";
import type { Builder } from "./support/charmcraft.ts";
import { activeWithNoFailure, writeBundle } from "./support/cluster.ts";
import { jubilant, waitWithJubilant } from "./support/jubilant.ts";
import { pinnedNode } from "./support/supplies.ts";

export function describeCharmcraft(builder: Builder, scratch: string) {
  const fromRoot = () => builder.archive(CONTROL_PLANE, "root");

  describe("charmcraft", () => {
    test("packs the root project and each charm's folder", async () => {
      await builder.pack(["root", ...CHARMS.map((charm) => `dist/${charm}`)]);

      for (const charm of CHARMS) expect((await readCharm(builder.archive(charm))).metadata.name).toBe(charm);
      expect(await readCharm(fromRoot())).toEqual(await readCharm(builder.archive(CONTROL_PLANE)));
    });

    test("its archives, deployed by Jubilant, make a working cluster on the pinned Node", async () => {
      await jubilant("deploy", [writeBundle(scratch, builder.archive, fromRoot())]);
      await waitWithJubilant();

      await activeWithNoFailure();
      await eventually(async () => expect(await readyNodes()).toHaveLength(2));
      const { version } = await pinnedNode();
      for (const charm of CHARMS) expect(await onUnit(`${charm}/0`, "bin/node --version")).toBe(`v${version}`);
    });
  });
}
