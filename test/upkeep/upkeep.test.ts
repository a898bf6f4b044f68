import { expect, test } from "vitest";
import { readyNodes } from "../cluster/support/kubernetes.ts";
import { eventually } from "../cluster/support/lab.ts";
import { failedHooks, inactiveUnits } from "../cluster/support/model.ts";
import { useLab } from "../cluster/support/setup.ts";
import { describeBalancers } from "./balancers.ts";
import { describeCredentials } from "./credentials.ts";
import { describeDoctor } from "./doctor.ts";
import { describeEtcd } from "./etcd.ts";
import { describeRemoval } from "./removal.ts";
import { describeRolling } from "./rolling.ts";
import { describeWatchdog } from "./watchdog.ts";

/** The tests are one story, on one cluster. */
useLab("bundles/ha.yaml");

test("every unit is active, no hook has failed and six nodes are Ready", async () => {
  expect(await inactiveUnits()).toEqual([]);
  expect(await failedHooks()).toEqual([]);
  await eventually(async () => expect(await readyNodes()).toHaveLength(6));
});

describeDoctor();
describeRolling();
describeWatchdog();
describeCredentials();
describeRemoval();
describeEtcd();
describeBalancers();
