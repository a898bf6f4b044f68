# `snap info` and `snap list`, showing the revisions and channels that the store would.

show_info() {
  local original=("$@") names=() word found=''
  shift
  for word in "$@"; do
    case $word in
    --help | -h | */* | *.snap) exec "$real_snap" "${original[@]}" ;;
    -*) ;;
    *) names+=("$word") ;;
    esac
  done
  ((${#names[@]})) || exec "$real_snap" "${original[@]}"

  for word in "${names[@]}"; do
    if find_release "$word" || is_installed "$word"; then
      if [[ -n $found ]]; then echo ---; fi
      describe "$word"
      found=yes
    elif ((${#names[@]} > 1)); then
      printf 'warning:\tno snap found for "%s"\n' "$word"
    else
      fail "no snap found for \"$word\""
    fi
  done
  [[ -n $found ]] || fail "no valid snaps given"
}

describe() {
  local version='' notes=-
  if is_installed "$1"; then
    local current=$LAB_SNAP_ROOT/snap/$1/current
    version=$(sed -n "s/^version: *['\"]\?\([^'\"]*\).*/\1/p" "$current/meta/snap.yaml")
    if grep -qx 'confinement: classic' "$current/meta/snap.yaml"; then notes=classic; fi
    find_origin "$1" || store_revision=$(readlink "$current")
  fi
  find_release "$1" || declare -gA release=([summary]='""')

  printf '%-11s%s\n' name: "$1" summary: "${release[summary]}" publisher: 'Canonical**' license: unset
  printf 'description: |\n  %s\n' "${release[summary]}"
  if [[ -n $version && -n $tracking ]]; then echo "tracking: $tracking"; fi
  awk -v name="$1" '$1 == name {
    if (!listed++) print "channels:"
    printf "  %-18s%s %s (%s) %s %s\n", $2 ":", $3, $6, $4, $7, $5 == "classic" ? "classic" : "-"
  }' "$catalogue"
  if [[ -n $version ]]; then
    local size
    size=$(stat --format %s "$LAB_SNAP_ROOT/var/lib/snapd/snaps/$1_$(readlink "$current").snap")
    printf '%-20s%s %10s (%s) %sMB %s\n' installed: "$version" '' "$store_revision" $(((size + 999999) / 1000000)) "$notes"
  fi
}

show_list() {
  local table name version revision channel publisher notes
  table=$("$real_snap" "$@") || exit
  if [[ $table != Name* ]]; then
    if [[ -n $table ]]; then echo "$table"; fi
    return
  fi
  while read -r name version revision channel publisher notes; do
    if find_origin "$name" "$revision"; then
      revision=$store_revision channel=${tracking:--} publisher='canonical**'
    fi
    if [[ -f $tracking_dir/$name.held ]]; then notes=${notes%-} notes=${notes:+$notes,}held; fi
    echo "$name $version $revision $channel $publisher $notes"
  done <<<"$table" | align
}

align() {
  awk '{ for (i = 1; i <= NF; i++) { cell[NR, i] = $i; if (length($i) > width[i]) width[i] = length($i) } }
    END { for (r = 1; r <= NR; r++) { for (i = 1; i < 6; i++) printf "%-" (width[i] + 2) "s", cell[r, i]; print cell[r, 6] } }'
}
