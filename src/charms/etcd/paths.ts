export const UNIT = "snap.etcd.etcd.service";

/** Outlasts the snap's revisions, and both of its confined programs may use it. */
export const COMMON = "/var/snap/etcd/common";
export const TLS_DIRECTORY = COMMON;
export const CONFIG = `${COMMON}/etcd.conf.yml`;

export const DEFAULT_DATA = "/var/snap/etcd/current";
/** Under /media, which is what the snap's `removable-media` plug opens to it. */
export const MOUNT_POINT = "/media/etcd";
export const VOLUME_DATA = `${MOUNT_POINT}/data`;
