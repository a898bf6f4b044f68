import { useLab } from "../cluster/support/lab.ts";
import { describeCertificates } from "./certificates.ts";
import { describeDoctor } from "./doctor.ts";
import { describeEncryption } from "./encryption.ts";
import { describeEtcd } from "./etcd.ts";

useLab("bundles/ha.yaml");

describeCertificates();
describeEtcd();
describeEncryption();
describeDoctor();
