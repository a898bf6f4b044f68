/**
 * Takes one scheduled snapshot. It is a shell script so that the timer needs neither Juju nor a copy of Node.
 *
 * In `state` it keeps `outcome.v1`, which is `ok` or `failed <reason>`, and `archives.v1`, the paths that it has written,
 * oldest first. Only those are ever deleted.
 */
export const BACKUP_SCRIPT = `#!/bin/bash
set -u -o pipefail
umask 077
export LC_ALL=C
state=$1 directory=$2 keep=$3 member=$4 database=$5 workspace=$6 restorer=$7 etcdctl=$8
shift 8
draft=$directory/.$member.partial
ledger=$state/archives.v1
reserve=$((1 << 30))

finish() {
  rm -rf "$workspace" "$draft"
  echo "$2" | tee "$state/outcome.new" && mv "$state/outcome.new" "$state/outcome.v1"
  exit "$1"
}
fail() { finish 1 "failed $1"; }
trap 'fail "it was stopped, or ran out of time"' TERM

# Through a pipe, since a confined snap may not write to a file that it inherits.
try() {
  local goal=$1
  shift
  output=$(timeout 20m "$@" 2>&1) ||
    fail "cannot $goal: $(grep -v '^{' <<<"$output" | tail -n 1 | grep . || echo "$1 gave no reason")"
}

require_room() {
  try "measure $1" df --output=avail --block-size=1 "$1"
  (($(tail -n 1 <<<"$output") >= needed)) || fail "$1 has less than $((needed >> 20)) MiB free"
}

rm -rf "$workspace" "$draft"
try "make its directories" mkdir -p "$workspace" "$directory"

# A member that is cut off has old keys, which must not displace good snapshots. One that is restarting gets time.
for _ in {1..12}; do
  output=$("$etcdctl" "$@" get health --keys-only 2>&1) && break
  sleep 5
done
try "read from the member" "$etcdctl" "$@" get health --keys-only

# The snapshot, its trial restore and the archive may all be on the disk that etcd writes to.
try "measure the database" stat --format=%s "$database"
needed=$((3 * output + reserve))
require_room "$workspace"
require_room "$directory"

try "take the snapshot" "$etcdctl" "$@" snapshot save "$workspace/db"
try "verify the snapshot" "$restorer" snapshot status "$workspace/db" --write-out=json
# No key has ever been written, and the restore action refuses such a database.
[[ $output == *'"revision":0,'* ]] && finish 0 ok
try "verify the snapshot" "$restorer" snapshot restore "$workspace/db" "--data-dir=$workspace/trial"
rm -rf "$workspace/trial"

# noclobber, so as not to follow a link that the directory's owner has put there.
try "write the archive" bash -Cc 'tar --create --gzip --directory="$1" ./db >"$2"' - "$workspace" "$draft"
try "write the archive" sync "$draft"
try "verify the archive" gzip --test "$draft"
archive=$directory/$member-$(date --utc +%Y-%m-%d-%H.%M.%S).tar.gz
[[ -e $archive ]] && fail "$archive exists already"
try "record the archive" tee --append "$ledger" <<<"$archive"
try "write the archive" mv --no-target-directory "$draft" "$archive"
try "write the archive" sync "$directory"

present=$(while IFS= read -r path; do [[ -f $path ]] && echo "$path"; done <"$ledger")
while IFS= read -r path; do
  try "delete an old archive" rm "$path"
done < <(head --lines="-$keep" <<<"$present")
tail --lines="$keep" <<<"$present" >"$ledger.new" && mv "$ledger.new" "$ledger"
finish 0 ok
`;
