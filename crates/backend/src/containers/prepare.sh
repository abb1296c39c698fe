# shellcheck shell=sh
# Runs once as root in a container that steps will enter. $1 is the job's folder.
# Prints the steps' user, their home, and `bash` if the image has it.
PATH=$PATH:/usr/sbin:/usr/bin:/sbin:/bin
own=/.pipewright

# Under a rootless engine the folder's owner has other ids in here than outside.
# shellcheck disable=SC2046
set -- $(ls -dn "$1")
uid=$3 gid=$4

# What the pipeline has mounted is the machine's, and must not be edited.
of_the_image() {
  while read -r _ at _; do
    case $1/ in "$at"/*) return 1 ;; esac
  done </proc/self/mounts
}
add_line() { of_the_image "$1" && [ -f "$1" ] && printf '\n%s\n' "$2" >>"$1"; }
has_id() {
  while IFS=: read -r _ _ id _ _ home _; do [ "$id" = "$2" ] && return; done <"$1"
  return 1
}

has_id /etc/group "$gid" || add_line /etc/group "pipewright:x:$gid:"
if ! has_id /etc/passwd "$uid" || [ ! -d "$home" ]; then
  if ! has_id /etc/passwd "$uid"; then
    add_line /etc/passwd "pipewright:x:$uid:$gid::$own/home:/bin/sh"
    add_line /etc/shadow 'pipewright:*:1::::::'
  fi
  home=$own/home
  mkdir -p $home && chown "$uid:$gid" $home || home=/tmp
fi

# Makes a set-user-id copy of a program that can run a command as root, and keeps it if it does.
try_raising() {
  for found in /usr/bin/$1 /usr/sbin/$1 /bin/$1 /sbin/$1 ''; do [ -x "$found" ] && break; done
  [ "$found" ] && cp "$found" "$own/$2" && chmod 4755 "$own/$2" || return
  raise="$own/$2 $3"
  eval "$raise /bin/sh -c :" || { rm -f "$own/$2" && false; }
}
raise_with_busybox() {
  of_the_image /etc/passwd && add_line /etc/passwd 'pipewright-root::0:0::/root:/bin/sh' &&
    try_raising busybox su "-m -s /bin/sh -c 'exec \"\$0\" \"\$@\"' -- pipewright-root"
}

if command -v sudo >/dev/null && add_line /etc/sudoers 'ALL ALL=(ALL:ALL) NOPASSWD:SETENV: ALL'; then
  # A container has no terminal to give, and often may not set the limits that a PAM session asks for.
  add_line /etc/sudoers 'Defaults !requiretty, !pam_session'
elif mkdir -p $own/bin; then
  raise=
  [ "$uid" = 0 ] ||
    try_raising setpriv setpriv '--reuid=0 --regid=0 --clear-groups' ||
    try_raising chroot chroot '--userspec=0:0 --skip-chdir /' ||
    raise_with_busybox ||
    raise='echo "sudo: this image has none of sudo, setpriv, chroot and busybox" >&2; exit 1; :'
  printf '%s\n' '#!/bin/sh' "as_root() { $raise \"\$@\"; }" "$SUDO_SCRIPT" >$own/bin/sudo
  chmod 755 $own $own/bin $own/bin/sudo
fi

printf '%s\n' "$uid:$gid" "$home"
command -v bash >/dev/null && echo bash
exit 0
