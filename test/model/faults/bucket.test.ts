import { expect } from "vitest";
import { installedVersion } from "../../../src/partners/etcd-series.ts";
import { extrasOf } from "../../../src/partners/host-extras.ts";
import { recipientOf } from "../../../src/pki/age.ts";
import { testFaults } from "../../support/mend.ts";
import { FakeBucket } from "../../support/world/bucket.ts";
import { BucketModel } from "../bucket-support.ts";

const unit = "etcd/0";

const configure = (app, config) => async (etcd) => {
  etcd.model.configure(app, config);
  await etcd.model.settle();
};

async function nextRun(etcd) {
  etcd.model.clock.advance(6 * 3_600_000);
  await etcd.fire(unit);
}

function hasNewBackup({ bucket, model }) {
  const day = model.clock.now().toISOString().slice(0, 13).replace("T", "-");
  expect(bucket.backups.at(-1)).toContain(day);
}

testFaults(() => new BucketModel().deploy(1), {
  "a bucket that does not answer": {
    unit,
    provoke(etcd) {
      etcd.bucket.isDown = true;
      return nextRun(etcd);
    },
    status: /^blocked: The upload of a snapshot failed: Cannot list the bucket: .*ECONNREFUSED/,
    cause: /upload of a snapshot failed/,
    code: "upload-failed",
    byHand: ({ bucket }) => Object.assign(bucket, { isDown: false }),
    recovered: hasNewBackup,
  },
  "an upload that was cut off": {
    unit,
    async provoke(etcd) {
      const { bucket, model } = etcd;
      bucket.meddle = ({ method }, answer) => {
        if (method === "PUT") model.host(unit).kill();
        return answer();
      };
      await nextRun(etcd);
      bucket.meddle = (_request, answer) => answer();
      expect(bucket.uploads.size).toBe(1);
    },
    cause: /upload of a snapshot is overdue/,
    code: "upload-overdue",
    recovered(etcd) {
      hasNewBackup(etcd);
      expect(etcd.bucket.uploads.size).toBe(0);
    },
  },
  "a bucket that does not exist": {
    unit,
    provoke: configure("s3-integrator", { bucket: "typo" }),
    cause: /NoSuchBucket/,
    code: "upload-failed",
    byHand: configure("s3-integrator", FakeBucket.config),
  },
  "an endpoint that is no URL": {
    unit,
    provoke: configure("s3-integrator", { endpoint: "ftp://s3.test" }),
    cause: /its endpoint is not a plain http or https URL/,
    code: "refused",
    byHand: configure("s3-integrator", FakeBucket.config),
  },
  "no control plane": {
    unit,
    async provoke({ model }) {
      model.removeRelation("etcd:db", "kubernetes-control-plane");
      await model.settle();
    },
    status: /^blocked: Snapshots are not uploaded/,
    cause: /no control plane has sent a recovery key/,
    code: "no-recovery-key",
  },
  "a control plane that sends no key": {
    unit,
    provoke: configure("kubernetes-control-plane", { recipient: "" }),
    cause: /no control plane has sent a recovery key/,
    code: "no-recovery-key",
    byHand: async (etcd) => configure("kubernetes-control-plane", { recipient: await recipientOf(etcd.key) })(etcd),
  },
  "no room for the snapshot before an upgrade": {
    unit,
    provoke(etcd) {
      extrasOf(etcd.model.host(unit)).freeBytes = 2 ** 29;
      etcd.channels["3.6/edge"] = "3.6.18";
      return configure("etcd", { channel: "3.6/edge" })(etcd);
    },
    status: /^blocked: Not upgrading etcd without a snapshot: .* has less than 1024 MiB free/,
    cause: /Not upgrading etcd without a snapshot/,
    code: "no-safety-snapshot",
    byHand({ model }) {
      expect(installedVersion(model.host(unit))).toBe("3.6.17");
      extrasOf(model.host(unit)).freeBytes = 2 ** 32;
    },
    recovered({ model }) {
      expect(installedVersion(model.host(unit))).toBe("3.6.18");
      expect(model.host(unit).disk.list("/var/backups/etcd")).toContainEqual(expect.stringMatching(/before-upgrade/));
    },
  },
});
