# shellcheck shell=sh
# Removes the containers and the network of a remote job whose controller has gone.
# $1 is the engine, $2 the label of all that the job has made, and $3 the job's folder.
for id in $("$1" ps --all --quiet --filter "label=$2"); do
  # Files that root has made would keep the job's folder from being removed, so its owner gets them back.
  # shellcheck disable=SC2016
  "$1" exec --user=0:0 "$id" /bin/sh -c 'set -- $(ls -dn "$0") && chown -hR "$3:$4" "$0"' "$3"
  "$1" rm --force --volumes "$id"
done
for id in $("$1" network ls --quiet --filter "label=$2"); do
  "$1" network rm "$id"
done
