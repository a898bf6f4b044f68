# `snap install`, `snap refresh` and `snap switch`, with snapd's own wording.

change_snaps() {
  local original=("$@") action=$1 asked='' classic='' amend='' names=() passed=() unknown='' name
  shift
  while (($#)); do
    case $1 in
    --channel=*) asked=${1#*=} ;;
    --channel)
      (($# > 1)) || fail "expected argument for flag \`--channel'"
      asked=$2
      shift
      ;;
    --stable | --candidate | --beta | --edge) asked=${1#--} ;;
    --classic) classic=yes ;;
    --amend) amend=yes ;;
    --ignore-running) passed+=("$1") ;;
    --hold | --hold=forever) action=hold ;;
    --unhold) action=unhold ;;
    --dangerous | --help | -h | --time | */* | *.snap) exec "$real_snap" "${original[@]}" ;;
    -*) unknown=$1 ;;
    *) names+=("$1") ;;
    esac
    shift
  done
  [[ -z $unknown ]] || fail "the lab's snap store does not support $unknown"
  ((${#names[@]})) || fail "the lab's snap store needs the name of a snap to $action"
  if ((${#names[@]} > 1)) && [[ -n $asked$classic ]]; then
    fail "a single snap name is needed to specify mode or channel flags"
  fi
  for name in "${names[@]}"; do "${action}_snap" "$name"; done
}

install_snap() {
  if is_installed "$1"; then
    echo "snap \"$1\" is already installed, see 'snap help refresh'" >&2
    return
  fi
  deliver "$1" "$(full_channel "$asked" '')" installed
}

refresh_snap() {
  is_installed "$1" || fail "snap \"$1\" is not installed"
  if ! find_origin "$1" && [[ -z $amend ]]; then
    fail "local snap \"$1\" is unknown to the store, use --amend to proceed anyway"
  fi
  local channel
  channel=$(full_channel "$asked" "$tracking")
  choose_release "$1" "$channel"
  if [[ ${release[revision]} != "$store_revision" ]]; then
    # A snap that is already classic needs no second consent.
    if grep -qx 'confinement: classic' "$LAB_SNAP_ROOT/snap/$1/current/meta/snap.yaml"; then classic=yes; fi
    deliver "$1" "$channel" refreshed
  elif [[ $channel != "$tracking" ]]; then
    track "$1" "$channel"
    announce "$1" "$channel" refreshed
  else
    echo "snap \"$1\" has no updates available" >&2
  fi
}

switch_snap() {
  is_installed "$1" || fail "snap \"$1\" is not installed"
  [[ -n $asked ]] || fail "missing --channel=<channel-name> parameter"
  find_origin "$1" || true
  local channel
  channel=$(full_channel "$asked" "$tracking")
  track "$1" "$channel"
  echo "\"$1\" switched to the \"$channel\" channel"
}

# Debian 12's snapd is older than these two. The lab's store never refreshes a snap unasked, so a hold only shows in `list`.
hold_snap() {
  is_installed "$1" || fail "snap \"$1\" is not installed"
  track "$1.held" ''
  echo "General refreshes of \"$1\" held indefinitely"
}

unhold_snap() {
  rm -f "$tracking_dir/$1.held"
  echo "Removed general refresh hold of \"$1\""
}

choose_release() {
  find_release "$1" || fail "snap \"$1\" not found"
  find_release "$1" "$2" || fail "snap \"$1\" is not available on $2 but other tracks exist.

       Please be mindful that different tracks may include different features.
       Get more information with 'snap info $1'."
}

deliver() {
  local flags=(--dangerous "${passed[@]}")
  choose_release "$1" "$2"
  if [[ ${release[confinement]} == classic ]]; then
    [[ -n $classic ]] || fail "This revision of snap \"$1\" was published using classic confinement and thus
       may perform arbitrary system changes outside of the security sandbox that snaps
       are usually confined to, which may put your system at risk.

       If you understand and want to proceed repeat the command including --classic."
    flags+=(--classic)
  fi
  "$real_snap" install "${flags[@]}" "${release[file]}" >/dev/null || exit
  track "$1" "$2"
  announce "$@"
}

announce() {
  local channel=" (${2#latest/})"
  echo "$1${channel/ (stable)/} ${release[version]} from Canonical** $3"
}
