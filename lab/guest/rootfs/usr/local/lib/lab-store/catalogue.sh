# What the store offers, and what this machine took from it.

# One release per line: name, channel, version, revision, confinement, date, size, file, summary.
readonly catalogue=$LAB_SNAP_ROOT/opt/lab/store/catalogue
# snapd knows these snaps only as local files, so the channel that each one tracks is kept here.
readonly tracking_dir=$LAB_SNAP_ROOT/var/lib/lab-store

fail() {
  echo "error: $1" >&2
  exit 1
}

# find_release NAME [CHANNEL]: sets `release` to the first match.
find_release() {
  local name channel version revision confinement date size file summary
  while read -r name channel version revision confinement date size file summary; do
    if [[ $name == "$1" && $channel == "${2-$channel}" ]]; then
      declare -gA release=([version]=$version [revision]=$revision [confinement]=$confinement [file]=$file
        [summary]=$summary)
      return 0
    fi
  done <"$catalogue"
  return 1
}

is_installed() { [[ -L $LAB_SNAP_ROOT/snap/$1/current ]]; }

# find_origin NAME [LOCAL REVISION]: sets `store_revision` and `tracking`. Fails unless the snap came from the store.
find_origin() {
  local marker=$LAB_SNAP_ROOT/snap/$1/${2-current}/meta/store-revision
  store_revision='' tracking=''
  [[ -f $marker ]] || return 1
  read -r store_revision <"$marker"
  if [[ -f $tracking_dir/$1 ]]; then read -r tracking <"$tracking_dir/$1"; fi
}

track() {
  mkdir -p "$tracking_dir"
  echo "$2" >"$tracking_dir/$1.new"
  mv "$tracking_dir/$1.new" "$tracking_dir/$1"
}

# full_channel ASKED TRACKED: a lone risk stays on the tracked track, and a lone track means its stable risk.
full_channel() {
  local tracked=${2:-latest/stable}
  case $1 in
  '') echo "$tracked" ;;
  stable | candidate | beta | edge) echo "${tracked%%/*}/$1" ;;
  */*) echo "$1" ;;
  *) echo "$1/stable" ;;
  esac
}
