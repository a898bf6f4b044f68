import { COMMON } from "../../interfaces/etcd-neighbour.ts";

export { COMMON, CONFIG, UNIT } from "../../interfaces/etcd-neighbour.ts";

/** Has a directory for each revision of the snap. A refresh copies it, and a revert goes back to the old copy. */
export const SNAP_HOME = "/var/snap/etcd";
export const TLS_DIRECTORY = COMMON;

export const DEFAULT_DATA = `${SNAP_HOME}/current`;
/** Under /media, which is what the snap's `removable-media` plug opens to it. */
export const MOUNT_POINT = "/media/etcd";
export const VOLUME_DATA = `${MOUNT_POINT}/data`;
