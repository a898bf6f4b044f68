import { useLab } from "../cluster/support/setup.ts";
import { describeCertificates } from "./certificates.ts";
import { describeDoctor } from "./doctor.ts";
import { describeEncryption } from "./encryption.ts";
import { describeEtcd } from "./etcd.ts";
import { describeRemoval } from "./removal.ts";
import { describeRolling } from "./rolling.ts";
import { describeWatchdog } from "./watchdog.ts";

useLab("bundles/ha.yaml");

describeRolling();
describeWatchdog();
describeEtcd();
describeEncryption();
describeDoctor();
describeCertificates();
describeRemoval();
