export const UNIT = "snap.etcd.etcd.service";

/** Has a directory for each revision of the snap. A refresh copies it, and a revert goes back to the old copy. */
export const SNAP_HOME = "/var/snap/etcd";
/** Outlasts the snap's revisions, and both of its confined programs may use it. */
export const COMMON = `${SNAP_HOME}/common`;
export const TLS_DIRECTORY = COMMON;
export const CONFIG = `${COMMON}/etcd.conf.yml`;

export const DEFAULT_DATA = `${SNAP_HOME}/current`;
/** Under /media, which is what the snap's `removable-media` plug opens to it. */
export const MOUNT_POINT = "/media/etcd";
export const VOLUME_DATA = `${MOUNT_POINT}/data`;
